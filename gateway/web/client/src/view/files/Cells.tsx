import { MOST_COLUMNS } from "../../state/previews";

const isNumeric = (text = "") => /^[-+(]?[$€£]?[\d.,\s]*[%€)]?$/.test(text);

/** The first row is drawn as the header. Rows may differ in length, as under a title. */
export function Cells({ rows: all }: { rows: string[][] }) {
  const [header = [], ...rows] = all;
  const length = Math.min(MOST_COLUMNS, Math.max(...all.map((row) => row.length)));
  const columns = Array.from({ length }, (_, at) =>
    rows.every((row) => isNumeric(row[at])) ? "right" : "",
  );
  return (
    <div class="table-frame cells" tabIndex={0}>
      <table>
        <thead>
          <tr>
            {columns.map((side, at) => (header[at] ? <th class={side}>{header[at]}</th> : <td />))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr>
              {columns.map((side, at) => (
                <td class={side}>{row[at]}</td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
