// The phrases of the admins' page for routing, in English alphabetical order.
export const routing = {
  "Add results with the command sandgate route evaluate.":
    "Añade resultados con el comando sandgate route evaluate.",
  "Against the same tokens at {model}": "Frente a los mismos tokens en {model}",
  "All accounts": "Todas las cuentas",
  "Each account learns from its own answers alone.":
    "Cada cuenta aprende solo de sus propias respuestas.",
  "Estimated saving": "Ahorro estimado",
  "Estimates for a prompt of medium difficulty. They are averages by task.":
    "Estimaciones para una petición de dificultad media. Son promedios por tarea.",
  "Good answers": "Respuestas buenas",
  "It serves images, PDFs, very long prompts, and the tasks that you set under [routing] in the config file.":
    "Atiende las imágenes, los PDF, las peticiones muy largas y las tareas que definas en [routing], en el archivo de configuración.",
  Learned: "Aprendido",
  No: "No",
  "Quality against cost": "Calidad frente a coste",
  "This account's wishes": "Preferencias de esta cuenta",
  "Try another model now and then": "Probar otro modelo de vez en cuando",
  "Vendors that Auto must not use": "Proveedores que Auto no debe usar",
  "Was {quality}. Answers judged: {count}.": "Antes, {quality}. Respuestas valoradas: {count}.",
  "What Auto chose in the last {days} days": "Lo que eligió Auto en los últimos {days} días",
  Yes: "Sí",
  "Your own prompts": "Tus propias peticiones",
  "Your routing table decides this task, and not these estimates.":
    "Esta tarea la decide tu tabla de enrutamiento, y no estas estimaciones.",
};
