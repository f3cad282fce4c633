// The phrases of the ledger, of reports and of the state of keys, in English alphabetical order.
export const figures = {
  "A card payment was refunded or disputed": "Un pago con tarjeta se reembolsó o se disputó",
  "A dispute was won, or a refund failed": "Se ganó una disputa o falló un reembolso",
  "account deleted": "cuenta eliminada",
  "Bought by card": "Comprado con tarjeta",
  "Cap reached": "Tope alcanzado",
  Charged: "Cobrado",
  "Credit of a reversed payment was already spent":
    "El saldo de un pago revertido ya se había gastado",
  "Days and times are in UTC.": "Los días y las horas están en UTC.",
  "For signing up": "Por registrarse",
  "It works through that day, in your time zone.":
    "Vale hasta el final de ese día, en tu zona horaria.",
  Moderation: "Moderación",
  "Other members' activity": "Movimientos de otros miembros",
  Refunded: "Reembolsado",
  "Save it even if the test fails": "Guardarla aunque falle la prueba",
  Speech: "Voz",
  "starting credit": "saldo inicial",
  "Suspend {name}?": "¿Suspender {name}?",
  "The daily top-up": "La recarga diaria",
  "The last test failed": "La última prueba falló",
  "The model's price has become known": "Ya se conoce el precio del modelo",
  "The monthly top-up": "La recarga mensual",
  "The server's message, in English": "El mensaje del servidor, en inglés",
  Transcription: "Transcripción",
  "Until it is resumed, its keys stop working and its people cannot sign in, admins included.":
    "Hasta que se reactive, sus claves no funcionarán y sus miembros no podrán entrar, tampoco los administradores.",
  "Whoever joins through this row gives it their name.":
    "Quien entre por esta fila le dará su nombre.",
  "{amount} left": "quedan {amount}",
};
