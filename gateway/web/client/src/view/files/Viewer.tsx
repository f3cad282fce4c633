// The preview of one file. Loaded when the first is opened.
import { Download } from "lucide-preact";
import { useState } from "preact/hooks";
import { LARGEST_PREVIEWED } from "../../net/previews";
import { useResource } from "../../state/loading";
import { converted, readText } from "../../state/previews";
import { formatSize } from "../../text/format";
import { t } from "../../text/i18n";
import { Highlighted } from "../markdown/Code";
import { Notice } from "../ui/states";
import { DownloadLink } from "./Download";
import { IsolatedFrame } from "./IsolatedFrame";
import { canSealScripts } from "./isolation";
import { kindOf, type Kind } from "./kinds";
import { nameOf } from "./names";
import type { ShownFile } from "./opening";
import { ConversionCost, Previewed } from "./Previewed";
import { selfContained } from "./selfContained";
import { SheetsView } from "./SheetsView";

function ImageView({ file, source }: ShownFile) {
  const [isBroken, setBroken] = useState(false);
  if (isBroken) return <Notice>{t("This file has no preview.")}</Notice>;
  return <img class="paper" src={source.url} alt={file.path} onError={() => setBroken(true)} />;
}

function DocumentView({ file, source }: ShownFile) {
  return (
    <Previewed from={useResource(() => converted(source, file))}>
      {({ pages = [], page_count = 0, cost }) => (
        <>
          <ConversionCost cost={cost} />
          {pages.map(({ image, text }, at) =>
            image ? (
              <figure>
                <img
                  class="paper"
                  src={`data:image/jpeg;base64,${image}`}
                  alt={t("Page {number}", { number: at + 1 })}
                />
                <figcaption class="visually-hidden">{text}</figcaption>
              </figure>
            ) : (
              <Notice
                title={t("Page {number} holds a secret, so only its text is shown.", {
                  number: at + 1,
                })}
              >
                <p class="verbatim">{text}</p>
              </Notice>
            ),
          )}
          {page_count > pages.length && (
            <small>
              {t("First {count} of {total} pages", { count: pages.length, total: page_count })}
            </small>
          )}
        </>
      )}
    </Previewed>
  );
}

function PageView(shown: ShownFile) {
  const [isTrusted, setTrusted] = useState(false);
  const page = useResource(() => Promise.all([selfContained(shown), canSealScripts()]));
  return (
    <Previewed from={page}>
      {([html, isSealed]) => (
        <>
          {isSealed ? (
            <small>
              {t("This page is isolated, and cannot load anything. Type no password into it.")}
            </small>
          ) : (
            <small>
              {t("In this browser, a page's scripts could send out what the page holds.")}{" "}
              <button class="link" onClick={() => setTrusted(!isTrusted)}>
                {isTrusted ? t("Stop its scripts") : t("Run its scripts anyway")}
              </button>
            </small>
          )}
          <IsolatedFrame html={html} title={shown.file.path} runsScripts={isSealed || isTrusted} />
        </>
      )}
    </Previewed>
  );
}

function TextView({ file, source }: ShownFile) {
  return (
    <Previewed from={useResource(() => readText(source))}>
      {(start) =>
        start ? (
          <>
            <div class="code-block">
              <Highlighted code={start.text} language={file.path.split(".").at(-1)!} />
            </div>
            {start.isCut && (
              <small>{t("Only the start is shown. Download the file for the rest.")}</small>
            )}
          </>
        ) : (
          <Notice>{t("This file is not UTF-8 text, so it has no preview.")}</Notice>
        )
      }
    </Previewed>
  );
}

const VIEWS = {
  image: ImageView,
  delimited: SheetsView,
  workbook: SheetsView,
  document: DocumentView,
  page: PageView,
  other: TextView,
};
const READ_WHOLE: Kind[] = ["workbook", "document", "page"];

export function Viewer(shown: ShownFile) {
  const { file, source } = shown;
  const kind = kindOf(file.path);
  const View = VIEWS[kind];
  return (
    <div class="viewer">
      <div class="actions">
        <DownloadLink class="button" url={source.url} path={nameOf(file)}>
          <Download /> {t("Download")}
        </DownloadLink>
        <small>{formatSize(file.size)}</small>
      </div>
      {file.size > LARGEST_PREVIEWED && READ_WHOLE.includes(kind) ? (
        <Notice>{t("This file is too large for a preview.")}</Notice>
      ) : (
        <View {...shown} />
      )}
    </div>
  );
}
