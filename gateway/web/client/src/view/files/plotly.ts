// Plotly's figures, drawn in an isolated frame. The library is text here, and never runs in the page.
import source from "plotly.js-dist-min" with { type: "text" };
import type { Figure } from "../../text/results";
import { isolatedFrame, replyFrom } from "./isolation";

const PATIENCE_MS = 30_000;
const PNG = /^data:image\/png;base64,([\w+/=]+)$/;

export const plotlyScript = `<script>${source}</script>`;

const literal = (figure: Figure) =>
  `JSON.parse(${JSON.stringify(JSON.stringify(figure)).replaceAll("<", "\\u003c")})`;

// The frame allows no download, so the button for one is left out.
export const pageOf = (figure: Figure) => `<body style="margin: 0">
<div id="chart" style="height: 100vh"></div>${plotlyScript}<script>
const figure = ${literal(figure)};
Plotly.newPlot("chart", {
  ...figure,
  layout: { ...figure.layout, width: undefined, height: undefined, autosize: true },
  config: { responsive: true, displaylogo: false, showSendToCloud: false, modeBarButtonsToRemove: ["toImage"] },
});
</script>`;

/** The figure as a PNG in base64, or undefined if it cannot be drawn. */
export async function pictureOf(figure: Figure): Promise<string | undefined> {
  const frame = isolatedFrame(
    `<body>${plotlyScript}<script>
const reply = (picture) => top.postMessage(String(picture), "*");
Plotly.toImage(${literal(figure)}, { format: "png", width: 900, height: 500 }).then(reply, reply);
</script>`,
    "",
  );
  return PNG.exec(String(await replyFrom(frame, PATIENCE_MS)))?.[1];
}
