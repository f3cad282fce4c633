// The phrases of the admins' page for models, in English alphabetical order.
export const models = {
  "Add a model": "Añadir un modelo",
  "built in": "incluidos",
  "Cached input": "Entrada en caché",
  "Calls charged at its family's highest price: {charges}. A price refunds the excess.":
    "Llamadas cobradas al precio más alto de su familia: {charges}. Al fijar un precio se devuelve el exceso.",
  Context: "Contexto",
  "Context, in tokens": "Contexto, en tokens",
  Edit: "Editar",
  "from the price feed": "de la lista de precios",
  Input: "Entrada",
  "Last refreshed: {time}.": "Última actualización: {time}.",
  Output: "Salida",
  Prices: "Precios",
  "Prices are the provider's, in US dollars per million tokens.":
    "Los precios son los del proveedor, en dólares estadounidenses por millón de tokens.",
  "Refresh now": "Actualizar ahora",
  Reset: "Restablecer",
  "Reset {name}?": "¿Restablecer {name}?",
  "Set its price": "Fijar su precio",
  "The daily refresh is turned off.": "La actualización diaria está desactivada.",
  "The last refresh changed nothing": "La última actualización no cambió nada",
  "The models of the connected providers. A price that you set outlasts a refresh.":
    "Los modelos de los proveedores conectados. Un precio que fijes se mantiene tras cada actualización.",
  "What was set here for it is removed.": "Se elimina lo que se fijó aquí para él.",
};
