// How a file is previewed, by the ending of its name.
const ENDINGS = {
  image: /\.(png|jpe?g|gif|webp|svg)$/i,
  delimited: /\.(csv|tsv)$/i,
  workbook: /\.(xls[xm]?|ods)$/i,
  document: /\.(pdf|docx?|odt|rtf|pptx?|odp)$/i,
  page: /\.html?$/i,
};

export type Kind = keyof typeof ENDINGS | "other";

export const kindOf = (path: string) =>
  (Object.entries(ENDINGS).find(([, ending]) => ending.test(path))?.[0] ?? "other") as Kind;

export function imageType(path: string): string {
  const ending = path.slice(path.lastIndexOf(".") + 1).toLowerCase();
  return `image/${{ jpg: "jpeg", svg: "svg+xml" }[ending] ?? ending}`;
}
