// The phrases of errors, in English alphabetical order.
export const errors = {
  "A file or folder already has this name.": "Ya hay un archivo o una carpeta con este nombre.",
  "A stored secret is damaged. Set it again, or delete it.":
    "Un secreto guardado está dañado. Vuelve a definirlo o elimínalo.",
  "cannot be {name}, which the sandbox sets itself":
    "no puede ser {name}, que ya define el entorno aislado",
  "Check these lines: {lines}.": "Revisa estas líneas: {lines}.",
  "Code cannot run right now. Try again, or tell an admin.":
    "Ahora no se puede ejecutar código. Inténtalo de nuevo o avisa a un administrador.",
  "is longer than {most} bytes": "debe ocupar como máximo {most} bytes",
  "is not valid": "no es válido",
  "is required": "es obligatorio",
  "must be 1 to {most} letters, digits and underscores, and not start with a digit":
    "debe tener de 1 a {most} letras, cifras y guiones bajos, y no empezar por una cifra",
  "must be a number from {least} to {most}": "debe ser un número de {least} a {most}",
  "must be a whole number from {least} to {most}": "debe ser un número entero de {least} a {most}",
  "must be above zero": "debe ser mayor que cero",
  "must be at most {most}": "debe ser como máximo {most}",
  "must be at most {most} bytes long": "debe ocupar como máximo {most} bytes",
  "must be from {least} to {most}, in whole cents":
    "debe estar entre {least} y {most}, en céntimos enteros",
  "must be in the future": "debe ser una fecha futura",
  "must be more than zero": "debe ser mayor que cero",
  "must be written as project=apollo,team=x": "debe escribirse como proyecto=apolo,equipo=x",
  "must begin with a provider's name, as in anthropic/claude-opus-6":
    "debe empezar por el nombre de un proveedor, como en anthropic/claude-opus-6",
  "must have at most {most} decimals": "debe tener como máximo {most} decimales",
  "must not be empty": "no puede estar vacío",
  "must not be negative": "no puede ser negativo",
  "must not be zero": "no puede ser cero",
  "names a tag twice": "repite una etiqueta",
  "needs at least {least} characters": "necesita al menos {least} caracteres",
  "No model that could answer is reachable now. Try again shortly.":
    "Ahora no responde ningún modelo adecuado. Inténtalo en un momento.",
  "No provider is connected. An admin can add one under Providers.":
    "No hay ningún proveedor conectado. Un administrador puede añadirlo en Proveedores.",
  "Only a manager of the account can do this.":
    "Solo un responsable de la cuenta puede hacer esto.",
  "Only an admin can change this person.": "Solo un administrador puede modificar a esta persona.",
  "Running code or an upload is using these files. Try again when it has ended.":
    "Una ejecución o una subida está usando estos archivos. Inténtalo cuando termine.",
  "Stripe refused the payment's start. Nothing was charged. Tell an admin.":
    "Stripe no permitió iniciar el pago. No se ha cobrado nada. Avisa a un administrador.",
  "takes more than is available: the balance is {balance}, of which running requests hold {held}":
    "resta más de lo disponible: el saldo es {balance}, y hay {held} reservados para solicitudes en curso",
  "The archive could not be unpacked, and nothing was stored.":
    "No se pudo descomprimir el archivo, y no se ha guardado nada.",
  "The balance does not cover this. Add credit, or pick a cheaper model.":
    "El saldo no alcanza para esto. Añade saldo o elige un modelo más barato.",
  "The files cannot be reached right now. Try again later.":
    "Ahora no se puede acceder a los archivos. Inténtalo más tarde.",
  "The key could not be tested, so nothing was changed.":
    "No se pudo comprobar la clave, así que no se ha cambiado nada.",
  "The key has reached its spending cap.": "La clave ha alcanzado su tope de gasto.",
  "The list cannot be read, and nothing was changed.":
    "No se puede leer la lista, y no se ha cambiado nada.",
  "The log has no such request. It may still be running, or have expired.":
    "Esa solicitud no está en el registro. Puede que siga en curso o haya caducado.",
  "The model's answer could not be read. Try again.":
    "No se pudo leer la respuesta del modelo. Inténtalo de nuevo.",
  "The packages could not be installed.": "No se pudieron instalar los paquetes.",
  "The provider cannot be reached. Try again later, or pick another model.":
    "No se puede contactar con el proveedor. Inténtalo más tarde o elige otro modelo.",
  "The provider did not answer in time. Try again, or pick another model.":
    "El proveedor no respondió a tiempo. Inténtalo de nuevo o elige otro modelo.",
  "The provider failed. Try again, or pick another model.":
    "El proveedor falló. Inténtalo de nuevo o elige otro modelo.",
  "The provider is limiting this server's requests. Try again shortly.":
    "El proveedor está limitando las solicitudes de este servidor. Inténtalo en un momento.",
  "The provider is overloaded. Try again later, or pick another model.":
    "El proveedor está saturado. Inténtalo más tarde o elige otro modelo.",
  "The provider refused this message. Change it, or pick another model.":
    "El proveedor rechazó este mensaje. Cámbialo o elige otro modelo.",
  "The provider rejected the key, so nothing was changed. Check that it was copied whole.":
    "El proveedor rechazó la clave, así que no se ha cambiado nada. Comprueba que la copiaste entera.",
  "The provider rejected this server's key. An admin can replace it.":
    "El proveedor rechazó la clave de este servidor. Un administrador puede sustituirla.",
  "The server did not accept this. Check what you entered.":
    "El servidor no lo aceptó. Revisa lo que has escrito.",
  "The server failed. Try again, or tell an admin.":
    "El servidor falló. Inténtalo de nuevo o avisa a un administrador.",
  "The server is busy. Try again shortly.": "El servidor está ocupado. Inténtalo en un momento.",
  "The server is not available. Try again shortly.":
    "El servidor no está disponible. Inténtalo en un momento.",
  "The server is restarting. Try again shortly.":
    "El servidor se está reiniciando. Inténtalo en un momento.",
  "The server's disk is full. Tell an admin.":
    "El disco del servidor está lleno. Avisa a un administrador.",
  "The server's first account cannot be deleted.":
    "La primera cuenta del servidor no se puede eliminar.",
  "The server's first admin cannot be deleted.":
    "El primer administrador del servidor no se puede eliminar.",
  "There is no room for more secrets. Delete one first.":
    "No hay espacio para más secretos. Elimina uno antes.",
  "There is no room for this. Delete some files first.":
    "No hay espacio para esto. Elimina antes algunos archivos.",
  "There is no such voucher. Check the code.": "Ese cupón no existe. Revisa el código.",
  "This account already has someone of that name.":
    "Esta cuenta ya tiene a alguien con ese nombre.",
  "This account does not exist, or it was deleted.": "Esta cuenta no existe o se ha eliminado.",
  "This account has as many keys as it can. Revoke one first.":
    "Esta cuenta ya tiene el máximo de claves. Revoca una antes.",
  "This account has requests running. Suspend it, and delete it once they end.":
    "Esta cuenta tiene solicitudes en curso. Suspéndela y elimínala cuando terminen.",
  "This account owes credit for a payment that was taken back. Add credit to go on.":
    "Esta cuenta debe saldo por un pago revertido. Añade saldo para continuar.",
  "This conversation is full. Start a new one.": "Esta conversación está llena. Empieza una nueva.",
  "This does not exist, or it was deleted.": "Esto no existe o se ha eliminado.",
  "This file does not exist, or it was deleted.": "Este archivo no existe o se ha eliminado.",
  "This file is too large.": "Este archivo es demasiado grande.",
  "This has changed in the meantime. Check it, and try again.":
    "Esto ha cambiado entretanto. Revísalo e inténtalo de nuevo.",
  "This is too large.": "Esto es demasiado grande.",
  "This is too long for the model. Send less, or pick a model with a larger context.":
    "Esto es demasiado largo para el modelo. Envía menos o elige un modelo con más contexto.",
  "This key was revoked. Make a new one.": "Esta clave se revocó. Crea una nueva.",
  "This model cannot take these files or tools. Pick another.":
    "Este modelo no admite estos archivos o herramientas. Elige otro.",
  "This model is not available. Pick another.": "Este modelo no está disponible. Elige otro.",
  "This model's provider is not connected. Pick another model.":
    "El proveedor de este modelo no está conectado. Elige otro modelo.",
  "This name cannot be used. Choose another.": "Este nombre no se puede usar. Elige otro.",
  "This person does not exist, or was deleted.": "Esta persona no existe o se ha eliminado.",
  "This server has used up its quota at the provider. An admin can raise it there.":
    "Este servidor ha agotado su cuota en el proveedor. Un administrador puede ampliarla allí.",
  "This server takes no sign-ups. Ask an admin for an invitation.":
    "Este servidor no admite registros. Pide una invitación a un administrador.",
  "This took too long. Try again.": "Esto tardó demasiado. Inténtalo de nuevo.",
  "This user can only be deleted with the account.":
    "Este usuario solo se puede eliminar junto con la cuenta.",
  "This voucher has expired.": "Este cupón ha caducado.",
  "This voucher was already redeemed.": "Este cupón ya se canjeó.",
  "This voucher was revoked.": "Este cupón se revocó.",
  "This workspace does not exist, or it was deleted.": "Este espacio no existe o se ha eliminado.",
  "Too many of your answers are running. Wait for one, or stop it.":
    "Tienes demasiadas respuestas en curso. Espera a que termine una o detenla.",
  "Too many uploads are under way. Try again when one has ended.":
    "Hay demasiadas subidas en curso. Inténtalo cuando termine alguna.",
  "You are not allowed to do this.": "No tienes permiso para hacer esto.",
  "You have begun too many payments. Try again in an hour.":
    "Has iniciado demasiados pagos. Inténtalo dentro de una hora.",
  "You have made too many keys today. Try again tomorrow.":
    "Hoy has creado demasiadas claves. Inténtalo mañana.",
  "Your allowance does not cover this. Ask a manager of your account to raise it.":
    "Tu asignación no alcanza para esto. Pide a un responsable de tu cuenta que la aumente.",
  "Your sign-in has ended. Sign in again.": "Tu sesión ha terminado. Vuelve a entrar.",
  "“{label}” {problem}.": "El campo «{label}» {problem}.",
};
