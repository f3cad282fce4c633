declare module "plotly.js-dist-min" {
  const source: string;
  export default source;
}
