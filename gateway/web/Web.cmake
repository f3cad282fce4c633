# Bundles the web client into one file and compiles it in. npm and esbuild work on a copy in the
# build folder, so the result does not depend on what is installed beside the sources.
find_program(NODE NAMES node nodejs REQUIRED)
find_program(NPM npm REQUIRED)

set(client "${CMAKE_CURRENT_LIST_DIR}/client")
set(stage "${CMAKE_CURRENT_BINARY_DIR}/web_client")
set(manifests "${client}/package.json" "${client}/package-lock.json" "${client}/.npmrc")
file(GLOB_RECURSE client_sources CONFIGURE_DEPENDS "${client}/src/*")
file(MAKE_DIRECTORY "${stage}")

add_custom_command(
  OUTPUT "${stage}/installed.stamp"
  COMMAND "${CMAKE_COMMAND}" -E copy ${manifests} "${stage}"
  COMMAND "${NPM}" ci --omit=dev --prefer-offline --loglevel=error
  COMMAND "${CMAKE_COMMAND}" -E touch installed.stamp
  WORKING_DIRECTORY "${stage}"
  DEPENDS ${manifests}
  COMMENT "Installing the web client's packages"
  VERBATIM)

add_custom_command(
  OUTPUT "${stage}/web.pack"
  COMMAND "${CMAKE_COMMAND}" -E rm -rf src
  COMMAND "${CMAKE_COMMAND}" -E copy_directory "${client}/src" src
  COMMAND "${CMAKE_COMMAND}" -E copy "${client}/build.mjs" "${client}/tsconfig.json" .
  COMMAND "${NODE}" build.mjs web.pack
  WORKING_DIRECTORY "${stage}"
  DEPENDS "${stage}/installed.stamp" ${client_sources} "${client}/build.mjs"
          "${client}/tsconfig.json"
  COMMENT "Bundling the web client"
  VERBATIM)

sandgate_embed(sandgate_web web_pack "${stage}" "${stage}/web.pack")
sandgate_embed(sandgate_web web_scripts "${CMAKE_CURRENT_LIST_DIR}"
               "${CMAKE_CURRENT_LIST_DIR}/convert_document.py"
               "${CMAKE_CURRENT_LIST_DIR}/describe_tables.py")
