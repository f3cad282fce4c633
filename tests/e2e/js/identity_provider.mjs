// An OpenID provider on loopback. Whoever signs in as "ada" is ada@example.com, and whoever signs
// in as "ops" or "leads" is also in that group.
import Provider from "oidc-provider";

const [port, redirect] = process.argv.slice(2);
const provider = new Provider(`http://127.0.0.1:${port}`, {
  clients: [{ client_id: "sandgate", client_secret: "made-up", redirect_uris: [redirect] }],
  claims: { email: ["email", "email_verified"], profile: ["groups"] },
  findAccount: (_, name) => ({
    accountId: name,
    claims: () => ({ sub: name, email: `${name}@example.com`, email_verified: true, groups: [name] }),
  }),
});
// Its sign-in page asks a host on the internet for a font.
provider.use(async (context, next) => {
  await next();
  if (typeof context.body === "string") context.body = context.body.replace(/@import .*/, "");
});
provider.listen(Number(port), "127.0.0.1", () => console.log("ready"));
