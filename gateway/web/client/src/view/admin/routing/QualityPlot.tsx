// Quality against cost, on a logarithmic scale. The table beside it has the same figures.
import type { Prospect } from "../../../net/routing";
import { modelName } from "../../../state/models";
import { formatMoney, formatNumber } from "../../../text/format";
import { t } from "../../../text/i18n";

const WIDTH = 560;
const HEIGHT = 260;
const MARGIN = { left: 48, right: 24, top: 24, bottom: 28 };
const CHEAPEST_SHOWN = 1e-5; // A local model may cost nothing.
const STEPS_OF_QUALITY = 20;

export const percent = (share: number) =>
  formatNumber(share, { style: "percent", maximumFractionDigits: 1 });
const range = (from: number, to: number) =>
  Array.from({ length: to - from + 1 }, (_, at) => from + at);
const decadeOf = ({ cost }: Prospect) => Math.log10(Math.max(cost, CHEAPEST_SHOWN));

/** Whole steps that take in all the values, and where a value lies between two ends. */
function axis(values: number[], start: number, end: number) {
  const least = Math.floor(Math.min(...values));
  const most = Math.max(least + 1, Math.ceil(Math.max(...values)));
  const place = (value: number) => start + ((value - least) / (most - least)) * (end - start);
  return { ticks: range(least, most), place };
}

export function QualityPlot({ prospects }: { prospects: Prospect[] }) {
  const stepsOf = ({ quality }: Prospect) => quality * STEPS_OF_QUALITY;
  const x = axis(prospects.map(decadeOf), MARGIN.left, WIDTH - MARGIN.right);
  const y = axis(prospects.map(stepsOf), HEIGHT - MARGIN.bottom, MARGIN.top);
  const chosenLast = prospects.toSorted((a, b) => a.chosen_by.length - b.chosen_by.length);
  return (
    <svg
      class="quality-plot"
      viewBox={`0 0 ${WIDTH} ${HEIGHT}`}
      role="img"
      aria-label={t("Quality against cost")}
    >
      {y.ticks.map((step) => (
        <g transform={`translate(0 ${y.place(step)})`}>
          <line x1={MARGIN.left} x2={WIDTH - MARGIN.right} />
          <text x={MARGIN.left - 6} dy={4} text-anchor="end">
            {percent(step / STEPS_OF_QUALITY)}
          </text>
        </g>
      ))}
      {x.ticks.map((decade) => (
        <text x={x.place(decade)} y={HEIGHT - 8} text-anchor="middle">
          {formatMoney(10 ** decade)}
        </text>
      ))}
      {chosenLast.map((prospect) => (
        <g
          class={prospect.chosen_by.length > 0 ? "chosen" : ""}
          transform={`translate(${x.place(decadeOf(prospect))} ${y.place(stepsOf(prospect))})`}
        >
          <title>{modelName(prospect.model)}</title>
          <circle r={prospect.chosen_by.length > 0 ? 6 : 4} />
          <text y={-10} text-anchor="middle">
            {prospect.chosen_by.join(", ")}
          </text>
        </g>
      ))}
    </svg>
  );
}
