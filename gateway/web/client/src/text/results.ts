// Picks tables and interactive charts out of an execution's results.
import type { ExecutionResult, RichResult } from "../net/workspaces";

export const PLOTLY_TYPE = "application/vnd.plotly.v1+json";

export interface Figure {
  layout?: { height?: unknown; title?: { text?: unknown } };
}

export function figureOf({ data }: RichResult): Figure | undefined {
  const figure = data[PLOTLY_TYPE];
  return typeof figure === "object" && figure ? figure : undefined;
}

export function titleOf({ layout }: Figure): string {
  return typeof layout?.title?.text === "string" ? layout.title.text : "";
}

/** The HTML of a data frame. A result with a file is a page of its own, and is shown as that. */
export function tableOf({ data, file }: RichResult): string | undefined {
  const html = data["text/html"];
  if (file || typeof html !== "string") return undefined;
  const start = html.search(/<table (border="1" )?(class="dataframe|id="T_)/);
  return start < 0 ? undefined : html.slice(start, html.lastIndexOf("</table>"));
}

/** The standard output, without the text that stands in for a table or a chart. */
export function plainOutput({ stdout, results = [] }: ExecutionResult): string {
  return results
    .filter((result) => tableOf(result) ?? figureOf(result))
    .reduce((text, { data }) => text.replace(`${String(data["text/plain"])}\n`, ""), stdout);
}
