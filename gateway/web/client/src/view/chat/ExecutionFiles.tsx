import { useContext, useState } from "preact/hooks";
import { chartUrl, type Execution } from "../../net/conversations";
import { fileUrl } from "../../net/workspaces";
import { copiesOf, copyAmong } from "../../state/copies";
import { t } from "../../text/i18n";
import { figureOf, tableOf } from "../../text/results";
import { DownloadButton } from "../files/Download";
import { InteractiveChart } from "../files/InteractiveChart";
import { ResultTable } from "../files/ResultTable";
import { Button } from "../ui/controls";
import { FileLink, isImage, isTable } from "./FileChip";
import { PlaceContext, sourceOf } from "./place";
import { TablePreview } from "./TablePreview";

const FILES_AT_FIRST = 12;
const MOST_PREVIEWS = 2;

function Chart({ url, path }: { url: string; path: string }) {
  return (
    <figure class="chart">
      <img src={url} alt={t("Chart: {name}", { name: path })} loading="lazy" />
      <DownloadButton url={url} path={path} />
    </figure>
  );
}

/** A run by hand has no stored charts, so its `version` keeps the browser from showing old ones. */
export function ExecutionFiles({ execution, version }: { execution: Execution; version?: number }) {
  const place = useContext(PlaceContext);
  const { conversationId, workspace } = place;
  const [showsAll, setShowsAll] = useState(false);
  const files = execution.result?.files ?? [];
  const results = execution.result?.results ?? [];
  if (files.length === 0 && results.length === 0) return null;

  const charts =
    execution.charts?.map(({ id, path }) => ({ path, url: chartUrl(conversationId, id) })) ??
    files
      .filter(isImage)
      .map(({ path }) => ({ path, url: `${fileUrl(workspace, path)}?v=${version}` }));
  const source = (path: string) => sourceOf(place, path, copyAmong(copiesOf(execution), path));
  const tables = files.filter(isTable).slice(0, MOST_PREVIEWS);
  const shown = [...charts, ...tables].map((file) => file.path);
  const others = files.filter((file) => !shown.includes(file.path));
  return (
    <>
      {results.map((result) => {
        const [table, figure] = [tableOf(result), figureOf(result)];
        if (figure) return <InteractiveChart key={version} figure={figure} />;
        return table && <ResultTable html={table} />;
      })}
      {charts.map((chart) => (
        <Chart {...chart} />
      ))}
      {tables.map((file) => (
        <TablePreview key={version} source={source(file.path)} file={file} />
      ))}
      {others.length > 0 && (
        <div class="chips">
          {(showsAll ? others : others.slice(0, FILES_AT_FIRST)).map((file) => (
            <FileLink source={source(file.path)} file={file} />
          ))}
          {!showsAll && others.length > FILES_AT_FIRST && (
            <Button kind="quiet" onClick={() => setShowsAll(true)}>
              {t("Show more")}
            </Button>
          )}
        </div>
      )}
    </>
  );
}
