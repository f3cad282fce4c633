// Turns what was dropped or chosen into files. Those of a folder have their path as their name.
import { t } from "../../text/i18n";

const MOST_FILES = 1000;

const named = (file: File, path: string) => new File([file], path, { type: file.type });

function checkCount(count: number) {
  if (count <= MOST_FILES) return;
  throw new Error(t("That is more than {most} files. Upload a zip instead.", { most: MOST_FILES }));
}

async function collect(entry: FileSystemEntry, files: File[]) {
  if (entry.isFile) {
    const file = await new Promise<File>((...ends) => (entry as FileSystemFileEntry).file(...ends));
    return checkCount(files.push(named(file, entry.fullPath.slice(1))));
  }
  const reader = (entry as FileSystemDirectoryEntry).createReader();
  for (;;) {
    const some = await new Promise<FileSystemEntry[]>((...ends) => reader.readEntries(...ends));
    if (some.length === 0) return;
    for (const inner of some) await collect(inner, files);
  }
}

export async function droppedFiles({ items }: DataTransfer): Promise<File[]> {
  // The items can be read only while the event lasts.
  const dropped = [...items].map((item) => [item.webkitGetAsEntry(), item.getAsFile()] as const);
  const files: File[] = [];
  for (const [entry, file] of dropped) {
    if (entry?.isDirectory) await collect(entry, files);
    else if (file) checkCount(files.push(file));
  }
  if (files.length === 0) throw new Error(t("That folder has no files."));
  return files;
}

export function chosenFiles(chosen: FileList): Promise<File[]> {
  return new Promise((resolve) => {
    checkCount(chosen.length);
    resolve([...chosen].map((file) => named(file, file.webkitRelativePath || file.name)));
  });
}
