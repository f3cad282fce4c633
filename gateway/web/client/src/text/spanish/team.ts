// The phrases of allowances, payments, single sign-on and the request log, in English alphabetical order.
export const team = {
  Allowance: "Asignación",
  "Allowance of new members": "Asignación de los miembros nuevos",
  "Allowance of {name}": "Asignación de {name}",
  "Already a member": "Ya es miembro",
  "Another amount was paid. Ask an admin.": "Se pagó otro importe. Consulta a un administrador.",
  "Ask a manager of your account to raise it, or pick a cheaper model.":
    "Pide a un responsable de tu cuenta que la aumente, o elige un modelo más barato.",
  "Buy credit": "Comprar crédito",
  "By person": "Por persona",
  "By tag": "Por etiqueta",
  "Calls to providers": "Llamadas a proveedores",
  "Card payment": "Pago con tarjeta",
  "Card payments": "Pagos con tarjeta",
  "Code runs": "Ejecuciones de código",
  Connect: "Conectar",
  "Connect it to keep your conversations when you sign in that way.":
    "Conéctalo para conservar tus conversaciones cuando entres de esa forma.",
  "Continue with single sign-on": "Continuar con inicio de sesión único",
  "Continue with {name}": "Continuar con {name}",
  "Create an account": "Crear una cuenta",
  "Credit cannot be bought on this server. Ask an admin for a top-up.":
    "En este servidor no se puede comprar crédito. Pide una recarga a un administrador.",
  "Debt repaid": "Deuda saldada",
  Duration: "Duración",
  "Email addresses": "Direcciones de correo",
  "Error code": "Código de error",
  "First token": "Primer token",
  "From {least} to {most}. You pay on Stripe's page.":
    "De {least} a {most}. Se paga en la página de Stripe.",
  Invitations: "Invitaciones",
  Invite: "Invitar",
  "Invite from a list": "Invitar desde una lista",
  "It covers the chat and all of a person's keys. Leave it empty for no limit.":
    "Cubre el chat y todas las claves de una persona. Déjala vacía para no poner límite.",
  "It is paid once in each period, the first time now. Leave it empty for none.":
    "Se abona una vez por periodo, la primera ahora. Déjala vacía para no tener ninguna.",
  "It starts again on {time}.": "Se renueva el {time}.",
  "Its columns are email and, if you want, role, allowance and period.":
    "Sus columnas son email y, si quieres, role, allowance y period.",
  "Left of your allowance": "Queda de tu asignación",
  "Left of your allowance: {amount}": "Queda de tu asignación: {amount}",
  "Members see their own usage. Managers see everyone's, invite people and set allowances.":
    "Los miembros ven su propio uso. Los responsables ven el de todos, invitan y fijan asignaciones.",
  "Name of the tag": "Nombre de la etiqueta",
  "Never paid": "No se pagó",
  "New members: {allowance}": "Miembros nuevos: {allowance}",
  "No limit": "Sin límite",
  "No request matches": "Ninguna solicitud coincide",
  "Not paid yet": "Aún sin pagar",
  "Only those that failed": "Solo las que fallaron",
  "Or a CSV file": "O un archivo CSV",
  Owed: "Deuda",
  Paid: "Pagado",
  "Paste a list or choose a file, but not both.":
    "Pega una lista o elige un archivo, pero no las dos cosas.",
  "Pay by card": "Pagar con tarjeta",
  "Payment given back": "Pago restituido",
  "Payment taken back": "Pago revertido",
  Receipt: "Recibo",
  "Recurring top-up": "Recarga periódica",
  "Request id": "Id de la solicitud",
  Requests: "Solicitudes",
  "Send each person their link. It works once, for three days. This copies all of them:":
    "Envía a cada persona su enlace. Sirve una vez, durante tres días. Esto los copia todos:",
  "Set the allowance": "Fijar la asignación",
  Show: "Mostrar",
  "Single sign-on": "Inicio de sesión único",
  "Single sign-on did not work": "El inicio de sesión único no funcionó",
  "Stripe cannot be reached. Nothing was charged. Try again later.":
    "No se puede contactar con Stripe. No se ha cobrado nada. Inténtalo más tarde.",
  "Stripe has not confirmed the payment yet. The credit is added when it does, also if you leave.":
    "Stripe aún no ha confirmado el pago. El crédito se añadirá cuando lo haga, aunque te vayas.",
  Tags: "Etiquetas",
  "That identity is already connected to another user.":
    "Esa identidad ya está conectada a otro usuario.",
  "The account for your group does not exist. Tell an admin.":
    "La cuenta de tu grupo no existe. Avisa a un administrador.",
  "The identity provider cannot be reached. Try again in a few minutes.":
    "No se puede contactar con el proveedor de identidad. Inténtalo en unos minutos.",
  "The identity provider did not confirm the sign-in. If it happens again, an admin finds the cause in the server's log.":
    "El proveedor de identidad no confirmó el acceso. Si se repite, un administrador encontrará la causa en el registro del servidor.",
  "The payment failed": "El pago falló",
  "This account is suspended. Ask your administrator.":
    "Esta cuenta está suspendida. Consulta a tu administrador.",
  "This server takes no passwords. Use single sign-on.":
    "Este servidor no admite contraseñas. Usa el inicio de sesión único.",
  "This sign-in took too long, or began in another browser.":
    "Este acceso tardó demasiado o empezó en otro navegador.",
  "Uses single sign-on": "Usa el inicio de sesión único",
  "What happened to each request. Prompts and answers are not in this log.":
    "Qué pasó con cada solicitud. Este registro no guarda preguntas ni respuestas.",
  "Why this model": "Por qué este modelo",
  "Without this tag": "Sin esta etiqueta",
  "You have no access to this server. Ask an admin to add your group.":
    "No tienes acceso a este servidor. Pide a un administrador que añada tu grupo.",
  "You have reached your allowance": "Has agotado tu asignación",
  "{amount} is owed for a payment that was taken back. New credit repays it first.":
    "Se debe {amount} por un pago que fue revertido. El crédito nuevo lo salda primero.",
  "{amount} was refunded or disputed": "Se reembolsó o disputó {amount}",
  "{input} in, {output} out": "{input} de entrada, {output} de salida",
};
