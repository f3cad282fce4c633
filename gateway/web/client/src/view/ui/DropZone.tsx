import { Upload } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { attempt } from "../../state/toasts";
import { t } from "../../text/i18n";
import { chosenFiles, droppedFiles } from "./folders";

interface Props {
  class: string;
  onFiles: (files: File[]) => void;
  children: ComponentChildren;
}

const carriesFiles = (event: DragEvent) => event.dataTransfer?.types.includes("Files");

export function DropZone({ class: name, onFiles, children }: Props) {
  const [isOver, setOver] = useState(false);
  function hover(event: DragEvent) {
    if (!carriesFiles(event)) return;
    event.preventDefault();
    setOver(true);
  }
  function drop(event: DragEvent) {
    if (!carriesFiles(event)) return;
    event.preventDefault();
    setOver(false);
    attempt(droppedFiles(event.dataTransfer!).then(onFiles));
  }
  return (
    <div class={`drop-zone ${name}`} onDragOver={hover} onDrop={drop}>
      {children}
      {isOver && (
        <div class="drop-hint" onDragLeave={() => setOver(false)}>
          <Upload />
          {t("Drop files here")}
        </div>
      )}
    </div>
  );
}

/** Opens the browser's file chooser. */
export function chooseFiles(onFiles: (files: File[]) => void, what: "files" | "folder" = "files") {
  const input = Object.assign(document.createElement("input"), {
    type: "file",
    multiple: true,
    webkitdirectory: what === "folder",
  });
  input.addEventListener("change", () => attempt(chosenFiles(input.files!).then(onFiles)));
  input.click();
}
