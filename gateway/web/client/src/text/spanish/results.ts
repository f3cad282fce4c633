export const results = {
  "A message can have {most} files, and this would make {count}. Choose fewer, or attach a zip.":
    "Un mensaje puede llevar {most} archivos, y así serían {count}. Elige menos o adjunta un zip.",
  "A workspace's name cannot be empty, very long, “.” or “..”, or hold a slash.":
    "El nombre de un espacio de trabajo no puede estar vacío, ser muy largo, ser «.» o «..» ni llevar una barra.",
  "All files": "Todos los archivos",
  Calculate: "Calcular",
  "Calculating…": "Calculando…",
  "Cost: {amount}": "Coste: {amount}",
  Download: "Descargar",
  "Export as a notebook": "Exportar como cuaderno",
  "Files of this conversation": "Archivos de esta conversación",
  "First {count} of {total} pages": "Primeras {count} de {total} páginas",
  "Interactive chart": "Gráfico interactivo",
  "It will be deleted from the workspace too.": "También se eliminará del espacio de trabajo.",
  "Its cost is on the Usage page.": "Su coste está en la página Consumo.",
  "Its formulas have no values yet. Calculating them is a short, charged run.":
    "Sus fórmulas aún no tienen valores. Calcularlas es una ejecución breve, que se cobra.",
  "Manage these files": "Gestionar estos archivos",
  "Not run: the credit ran out": "No se ejecutó: se acabó el saldo",
  "Only the start is shown. Download the file for the rest.":
    "Solo se muestra el principio. Descarga el archivo para ver el resto.",
  "Page {number}": "Página {number}",
  "Page {number} holds a secret, so only its text is shown.":
    "La página {number} contiene un secreto, así que solo se muestra su texto.",
  "Put {name} beside this notebook. It is not included.":
    "Pon {name} junto a este cuaderno. No va incluido.",
  "Remove {name}?": "¿Quitar {name}?",
  "separate accents": "acentos separados",
  Sheets: "Hojas",
  "That folder has no files.": "Esa carpeta no tiene archivos.",
  "That is more than {most} files. Upload a zip instead.":
    "Son más de {most} archivos. Sube un zip en su lugar.",
  "The sandbox made this preview for {amount}.":
    "El entorno aislado hizo esta vista previa por {amount}.",
  "The upload is complete.": "La subida ha terminado.",
  "There are no rows.": "No hay filas.",
  "This answer reached its cost limit.": "Esta respuesta alcanzó su límite de coste.",
  "This answer reached its length limit.": "Esta respuesta alcanzó su límite de longitud.",
  "This answer reached its limit of code runs.": "Esta respuesta alcanzó su límite de ejecuciones.",
  "This answer was not finished when it was exported.":
    "Esta respuesta no había terminado cuando se exportó.",
  "This code failed.": "Este código falló.",
  "This code was written by a model and ran in a sandbox. Read it before you run it elsewhere. It needs the libraries that it imports, and writes the attached files into the notebook's folder.":
    "Este código lo escribió un modelo y se ejecutó en un entorno aislado. Léelo antes de ejecutarlo en otro sitio. Necesita las bibliotecas que importa y escribe los archivos adjuntos en la carpeta del cuaderno.",
  "This file could not be converted. It may be damaged, locked or too complex, or the server may lack LibreOffice or poppler.":
    "No se ha podido convertir este archivo. Puede estar dañado o protegido, ser demasiado complejo, o quizá el servidor no tenga LibreOffice o poppler.",
  "This file has no preview.": "Este archivo no tiene vista previa.",
  "This file is no longer there.": "Este archivo ya no existe.",
  "This file is too large for a preview.":
    "Este archivo es demasiado grande para una vista previa.",
  "This page is isolated, and cannot load anything. Type no password into it.":
    "Esta página está aislada y no puede cargar nada. No escribas ninguna contraseña en ella.",
  "Upload a folder": "Subir una carpeta",
  "In this browser, a page's scripts could send out what the page holds.":
    "En este navegador, los scripts de una página podrían enviar fuera lo que contiene.",
  "Run its scripts anyway": "Ejecutar sus scripts de todos modos",
  "Stop its scripts": "Detener sus scripts",
};
