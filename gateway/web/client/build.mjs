// node build.mjs OUTPUT: bundles the client into the one file that the server compiles in.
// That file is a line of JSON that lists the assets, and then each one's bytes, plain and gzipped.
import { build } from "esbuild";
import { readFileSync, writeFileSync } from "node:fs";
import { basename, extname } from "node:path";
import { gzipSync } from "node:zlib";

const TYPES = {
  ".html": "text/html; charset=utf-8",
  ".js": "text/javascript; charset=utf-8",
  ".css": "text/css; charset=utf-8",
  ".svg": "image/svg+xml",
  ".woff2": "font/woff2",
};

const { outputFiles, metafile } = await build({
  entryPoints: ["src/main.tsx", "src/styles/style.css"],
  entryNames: "[name]-[hash]",
  outdir: "assets",
  bundle: true,
  splitting: true,
  minify: true,
  format: "esm",
  target: ["es2022", "chrome111", "firefox115", "safari16.4"],
  charset: "utf8",
  loader: { ".woff2": "file", ".svg": "file" },
  // The reader of workbooks looks for these modules of Node.js, and does without them.
  external: ["fs/promises", "node:zlib"],
  logLevel: "warning",
  metafile: true,
  write: false,
});

const assets = outputFiles.map((file) => ({
  name: `assets/${basename(file.path)}`,
  bytes: file.contents,
}));

// "assets/main-*.js" in the page stands for the name with its hash.
function hashedName(pattern) {
  const [start, end] = pattern.split("*");
  return assets.find(({ name }) => name.startsWith(start) && name.endsWith(end)).name;
}
// Named in the page, the parts of the main script load beside it and not after it.
const preloads = metafile.outputs[hashedName("assets/main-*.js")].imports
  .filter(({ kind }) => kind === "import-statement")
  .map(({ path }) => `<link rel="modulepreload" nonce="{{nonce}}" href="/${path}" />`);
const page = readFileSync("src/index.html", "utf8")
  .replace(/assets\/\w+-\*\.\w+/g, hashedName)
  .replace("</head>", `${preloads.join("")}</head>`);
assets.push({ name: "index.html", bytes: Buffer.from(page) });
assets.push({ name: "frame.html", bytes: readFileSync("src/frame.html") });
assets.sort((a, b) => (a.name < b.name ? -1 : 1));

const index = [];
const contents = [];
for (const { name, bytes } of assets) {
  const type = TYPES[extname(name)];
  const gzipped = type.startsWith("text/") ? gzipSync(bytes, { level: 9 }) : Buffer.alloc(0);
  index.push({ name, type, size: bytes.length, gzipped_size: gzipped.length });
  contents.push(bytes, gzipped);
}
writeFileSync(
  process.argv[2],
  Buffer.concat([Buffer.from(`${JSON.stringify(index)}\n`), ...contents]),
);
