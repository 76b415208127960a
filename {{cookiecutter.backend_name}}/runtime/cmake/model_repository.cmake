# Makes DESTINATION from the model repositories SOURCES. Each has its backend in NAMES, whose file in
# LIBRARIES goes beside each model that uses it, or else into BACKENDS/<name>/. Links to folders
# outside PROJECT stay links. With MIRROR, large files are hard links, and what the sources no longer
# have is removed.
cmake_minimum_required(VERSION 3.22)

# CMake keeps room for an install's RPATH with empty entries, and to the loader those mean the
# server's current folder.
function(copy_without_padding from to)
  file(COPY_FILE "${from}" "${to}")
  set(entries "")
  file(READ_ELF "${to}" RPATH entries CAPTURE_ERROR unreadable)
  if("" IN_LIST entries)
    list(REMOVE_ITEM entries "")
    list(JOIN entries : entries)
    file(RPATH_SET FILE "${to}" NEW_RPATH "${entries}")
  endif()
endfunction()

set(scratch "${DESTINATION}.new")
set(arguments "")
foreach(name source library IN ZIP_LISTS NAMES SOURCES LIBRARIES)
  if(MIRROR)
    cmake_path(GET library FILENAME file)
    file(MAKE_DIRECTORY "${scratch}")
    copy_without_padding("${library}" "${scratch}/${file}")
    set(library "${scratch}/${file}")
  endif()
  list(APPEND arguments "${name}" "${source}" "${library}")
endforeach()
# CMake's own commands cannot hold every file name, nor read a mode.
execute_process(
  COMMAND bash "${CMAKE_CURRENT_LIST_DIR}/model_repository.sh"
          "${DESTINATION}" "${MIRROR}" "${PROJECT}" "${BACKENDS}" ${arguments}
  RESULT_VARIABLE status)
if(MIRROR)
  file(REMOVE_RECURSE "${scratch}")
endif()
if(NOT status EQUAL 0)
  message(FATAL_ERROR "${DESTINATION} could not be made (bash: ${status}); see above.")
endif()
