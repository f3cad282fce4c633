// The phrases of an answer's steps, of projects and of tools, in English alphabetical order.
export const answers = {
  "Add an MCP server": "Añadir un servidor MCP",
  Address: "Dirección",
  Allow: "Permitir",
  "Ask another model": "Preguntar a otro modelo",
  "Bad answer": "Mala respuesta",
  "Calling…": "Llamando…",
  Conversations: "Conversaciones",
  Decline: "Rechazar",
  "Delete this project?": "¿Eliminar este proyecto?",
  Done: "Hecho",
  "Everyone in this account can have the model call their tools.":
    "Todas las personas de esta cuenta pueden hacer que el modelo llame a sus herramientas.",
  "{first} gave no answer, so {next} was asked.":
    "{first} no respondió, así que se preguntó a {next}.",
  "Good answer": "Buena respuesta",
  Header: "Cabecera",
  Instructions: "Instrucciones",
  "Its instructions will be gone. Its conversations and files stay.":
    "Se perderán sus instrucciones. Sus conversaciones y archivos se conservan.",
  "Its tools can no longer be called.": "Ya no se podrá llamar a sus herramientas.",
  "Last message": "Último mensaje",
  "MCP servers": "Servidores MCP",
  "Move to a project": "Mover a un proyecto",
  "New chat in this project": "Nuevo chat en este proyecto",
  "This conversation's own files are copied into the project. When it leaves a project, that project's files stay behind.":
    "Los archivos propios de esta conversación se copian al proyecto. Al salir de un proyecto, los archivos de este se quedan en él.",
  "The project has another file with the name of one of this conversation's. Delete one of the two first.":
    "El proyecto tiene otro archivo con el nombre de uno de esta conversación. Elimina antes uno de los dos.",
  "Without code, the model cannot read the project's files.":
    "Sin código, el modelo no puede leer los archivos del proyecto.",
  "The switch turns on for the whole project. The model is not told the names of its files, so name the one you mean.":
    "El interruptor se activa para todo el proyecto. El modelo no recibe los nombres de sus archivos, así que nombra el que quieras usar.",
  "New project": "Nuevo proyecto",
  "No project": "Sin proyecto",
  "Not called, since it was not allowed in time": "No se llamó, porque no se permitió a tiempo",
  "of which web searches ({count}): {cost}": "de ello, búsquedas web ({count}): {cost}",
  "Only the output that you shared left the sandbox":
    "Solo salió del sandbox el resultado que compartiste",
  "Personal instructions": "Instrucciones personales",
  Project: "Proyecto",
  "Read its tools again": "Volver a leer sus herramientas",
  "Read-only tools": "Herramientas de solo lectura",
  "Saved.": "Guardado.",
  "Searched the web": "Buscó en la web",
  "Searching older conversations…": "Buscando en conversaciones anteriores…",
  "Share this output with the model": "Compartir este resultado con el modelo",
  "Small letters, digits and hyphens.": "Minúsculas, cifras y guiones.",
  Sources: "Fuentes",
  "Such as Authorization: Bearer TOKEN. It is stored encrypted, and never shown.":
    "Por ejemplo, Authorization: Bearer TOKEN. Se guarda cifrada y nunca se muestra.",
  "Summarising the earlier messages…": "Resumiendo los mensajes anteriores…",
  "The call failed": "La llamada falló",
  "The earlier messages were summarised for the model ({cost})":
    "Se resumieron los mensajes anteriores para el modelo ({cost})",
  "The model gets them in each of your conversations, private ones too.":
    "El modelo las recibe en todas tus conversaciones, también en las privadas.",
  "The project's files": "Archivos del proyecto",
  "They share the project's files and instructions.":
    "Comparten los archivos y las instrucciones del proyecto.",
  "This call can change something. Allow it?": "Esta llamada puede cambiar algo. ¿La permites?",
  "This project does not exist, or it was deleted.": "Este proyecto no existe o se ha eliminado.",
  Tools: "Herramientas",
  "Tools that need approval": "Herramientas que requieren permiso",
  "Waiting for {model}: {seconds} s": "Esperando a {model}: {seconds} s",
  Web: "Web",
  "Web search": "Búsqueda web",
  "What will be sent with your message": "Lo que se enviará con tu mensaje",
  "Without code, the model gets only the name of {files}, and not what is in it.":
    "Sin código, el modelo solo recibe el nombre de {files}, y no su contenido.",
  "You declined this call": "Has rechazado esta llamada",
  "You shared an output with the model.": "Has compartido un resultado con el modelo.",
  "Your sign-in has ended. Sign in again, and what you were writing will be there.":
    "Tu sesión ha terminado. Vuelve a entrar y encontrarás lo que estabas escribiendo.",
  "The MCP server cannot be used. Check its address and its header.":
    "No se puede usar el servidor MCP. Comprueba su dirección y su cabecera.",
  "You have as many projects as you can. Delete one first.":
    "Ya tienes el máximo de proyectos. Elimina uno antes.",
  "Your account excludes every vendor that Auto could use.":
    "Tu cuenta excluye a todos los proveedores que Auto podría usar.",
};
