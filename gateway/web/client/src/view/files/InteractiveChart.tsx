import { useMemo } from "preact/hooks";
import { t } from "../../text/i18n";
import { titleOf, type Figure } from "../../text/results";
import { IsolatedFrame } from "./IsolatedFrame";
import { Later } from "./Later";
import { useSeen } from "./useSeen";

const HEIGHTS = { least: 240, usual: 420, most: 1200 };

function Drawn({ figure, pageOf }: { figure: Figure; pageOf: (figure: Figure) => string }) {
  const html = useMemo(() => pageOf(figure), []);
  const title = [t("Interactive chart"), titleOf(figure)].filter(Boolean).join(": ");
  return <IsolatedFrame html={html} title={title} />;
}

export function InteractiveChart({ figure }: { figure: Figure }) {
  const { ref, isSeen } = useSeen();
  const asked = Number(figure.layout?.height) || HEIGHTS.usual;
  const height = `${Math.min(HEIGHTS.most, Math.max(HEIGHTS.least, asked))}px`;
  return (
    <div ref={ref} class="interactive-chart" style={{ height }}>
      {isSeen && (
        <Later load={() => import("./plotly")}>
          {({ pageOf }) => <Drawn figure={figure} pageOf={pageOf} />}
        </Later>
      )}
    </div>
  );
}
