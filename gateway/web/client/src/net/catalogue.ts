import { call, get } from "./http";

export type ModelFields = Record<string, unknown>;

export interface CatalogueModel {
  id: string;
  kind: string;
  /** List prices, in dollars per million tokens. */
  input: string;
  output: string;
  context: number;
  is_configured: boolean;
  source: "built_in" | "feed" | "admin" | "config";
  admin_fields: ModelFields | null;
}

export interface Catalogue {
  refreshes: boolean;
  refreshed_at: string | null;
  problem: string | null;
  unpriced: { id: string; charges: number }[];
  data: CatalogueModel[];
}

const modelPath = (id: string) =>
  `/admin/models/${id.split("/").map(encodeURIComponent).join("/")}`;

export const getCatalogue = () => get<Catalogue>("/admin/models");
export const refreshCatalogue = () => call("POST", "/admin/models/refresh");
export const setModel = (id: string, fields: ModelFields) => call("PUT", modelPath(id), fields);
export const resetModel = (id: string) => call("DELETE", modelPath(id));
