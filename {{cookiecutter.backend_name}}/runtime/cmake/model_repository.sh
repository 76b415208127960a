#!/usr/bin/env bash
# The work of model_repository.cmake, which says what the arguments mean:
#   DESTINATION MIRROR PROJECT BACKENDS [NAME SOURCE LIBRARY]...
set -eo pipefail
shopt -s nullglob dotglob extglob
export LC_ALL=C # a name is bytes
destination=$1 project=$3 backends=$4 mirror=
[[ ${2^^} != @(ON|TRUE|1) ]] || mirror=yes
shift 4
largest_copied=1048576
names=() sources=() libraries=()
while (($#)); do
  names+=("$1") sources+=("$2") libraries+=("$3")
  shift 3
done
declare -A kept placed models walking

refuse() {
  printf 'error: %s\n' "$*" >&2
  exit 1
}

# An editor's lock is a link to nothing, and Triton loads no model that holds one.
is_litter() { [[ ${1##*/} == @(.gitkeep|__pycache__) || (${1##*/} == .#* && -L $1) ]]; }

# put TO COMMAND...: by renaming, since writing into a file that a server has mapped would crash it.
put() {
  local to=$1 fresh=${1%/*}/.triton_pipeline.new
  shift
  rm -rf "$fresh"
  "$@" "$fresh"
  [[ -L $to || ! -d $to ]] || rm -rf "$to"
  mv -fT "$fresh" "$to"
}

copy() { cp -L --reflink=auto --preserve=mode,timestamps "$@"; }
link_or_copy() { ln -LT "$1" "$2" 2> /dev/null || copy -T "$1" "$2"; }

# put_all FOLDER FILE...: a program for each of thousands of files would take long.
put_all() {
  local to=$1 fresh=$1/.triton_pipeline.new
  shift
  while (($#)); do
    rm -rf "$fresh"
    mkdir "$fresh"
    copy -t "$fresh" "${@:1:500}"
    mv -ft "$to" "$fresh"/*
    rmdir "$fresh"
    shift 500 || break
  done
}

make_folder() {
  [[ -d $1 && ! -L $1 ]] || { rm -f "$1" && mkdir -p "$1" && chmod 755 "$1"; }
  kept[$1]=yes
}

remove_others() {
  local entry
  for entry in "$1"/*; do
    [[ ! $mirror || ${kept[$entry]} ]] || rm -rf "$entry"
  done
}

# Sets `target` to what the copy of this link points at, or to nothing if the link is to be followed.
# A link to a file elsewhere is, since ONNX Runtime and Triton refuse one that leaves the model.
choose_target() {
  local real text
  target=
  [[ -L $1 ]] || return 0
  IFS= read -rd '' text < <(readlink -z "$1")
  IFS= read -rd '' real < <(realpath -zm "$1")
  if [[ -f $1 ]]; then
    [[ $text == */* ]] || target=$text
  elif [[ $real/ != "$own_source"/* && $real/ != "$own_project"/* ]]; then
    target=$text
    [[ $text == /* ]] || target=$real
    [[ -e $1 ]] || echo "warning: $1 is a link to $target, which must exist where it is served" >&2
  elif [[ ! -e $1 ]]; then
    refuse "$1 is a link to $text, which does not exist; mend it or remove it"
  fi
}

# copy_entry FROM TO, with the sizes, modes and times of both in `status`. The caller puts the
# files that this adds to `changed`.
copy_entry() {
  local from=$1 to=$2 target size
  choose_target "$from"
  size=${status[$from]%% *}
  if [[ $target ]]; then
    [[ -L $to && $(readlink "$to") == "$target" ]] || put "$to" ln -sT -- "$target"
  elif [[ -d $from ]]; then
    copy_folder "$from" "$to"
    remove_others "$to"
  elif [[ ! -f $from ]]; then
    return 0 # a socket or a pipe
  elif [[ $mirror ]] && ((size > largest_copied)); then
    [[ ! -L $to && ${status[$from]} == "${status[$to]}" ]] || put "$to" link_or_copy "$from"
  elif [[ -L $to || $from -ef $to || ${status[$from]} != "${status[$to]}" ]]; then
    [[ -L $to || ! -d $to ]] || rm -rf "$to"
    changed+=("$from")
  fi
  kept[$to]=yes
}

read_status() {
  local path facts
  while (($#)); do
    while IFS= read -rd '' path && IFS= read -rd '' facts; do
      status[$path]=$facts
    done < <(stat -L --printf '%n\0%s %a %y\0' -- "${@:1:500}" 2> /dev/null)
    shift 500 || break
  done
}

copy_folder() {
  local from=$1 to=$2 entry identity changed=()
  local -A status
  identity=$(stat -Lc %d:%i "$from")
  [[ ! ${walking[$identity]} ]] || refuse "$from is a link to a folder that holds it; remove it"
  [[ -r $from ]] || refuse "$from may not be read; change its mode"
  walking[$identity]=yes
  make_folder "$to"
  read_status "$from" "$to" "$from"/* "$to"/*
  local wanted=${status[$from]#* } has=${status[$to]#* }
  printf -v wanted %o $((8#${wanted%% *} | 8#700))
  [[ $wanted == "${has%% *}" ]] || chmod "$wanted" "$to"
  for entry in "$from"/*; do
    is_litter "$entry" || copy_entry "$entry" "$to/${entry##*/}"
  done
  put_all "$to" "${changed[@]}"
  walking[$identity]=
}

# Any of a model's configs counts. Triton also takes the backend from a folder named
# <model>.<backend>.
uses_backend() {
  local config space='[[:space:]]*' quote=\[\"\'\]
  local pattern=$'\n([^#\n]*[ \t;,}])?'"backend$space:$space$quote${2//./\\.}$quote"
  [[ $1 != *."$2" ]] || return 0
  for config in "$1/config.pbtxt" "$1"/configs/*.pbtxt; do
    [[ ! -f $config || ! $'\n'$(tr -d '\0' < "$config") =~ $pattern ]] || return 0
  done
  return 1
}

# Every model gets a hard link to one file, which the loader opens once, so that they share the
# backend's statics. Unlike a symbolic link, it leaves each model's folder whole by itself.
place_library() {
  local first=${placed[$1]} to=$2/${1##*/}
  if [[ $first ]]; then
    [[ $first -ef $to && ! -L $to ]] || put "$to" link_or_copy "$first"
  elif [[ -L $to || ! -f $to || $(sha1sum < "$1") != "$(sha1sum < "$to")" ]]; then
    put "$to" install -T -m 755 "$1"
  fi
  placed[$1]=${first:-$to} kept[$to]=yes
}

# The backend's $ORIGIN is then that folder, so the libraries beside the model go along.
place_in_backends() {
  local model=$1 library=$2 folder=$backends/$3 other
  rm -f "$model/${library##*/}" # Triton would prefer it
  mkdir -p "$folder"
  for other in "$model"/*.so "$model"/*.so.*; do
    put "$folder/${other##*/}" cp -aT "$other"
  done
  place_library "$library" "$folder"
}

copy_model() {
  local from=$1 to=$2 needed=() i target versions
  for i in "${!names[@]}"; do
    if uses_backend "$from" "${names[i]}"; then needed+=("$i"); fi
  done
  choose_target "$from"
  if [[ $target && ${#needed[@]} == 0 ]]; then
    copy_entry "$from" "$to"
    return
  fi
  copy_folder "$from" "$to"
  # Git keeps no empty folder, and Triton loads no model without a version.
  versions=("$from"/+([0-9]))
  if ((${#versions[@]} == 0)); then
    make_folder "$to/1"
    remove_others "$to/1"
  fi
  for i in "${needed[@]}"; do
    if [[ $backends ]]; then
      place_in_backends "$to" "${libraries[i]}" "${names[i]}"
    else
      place_library "${libraries[i]}" "$to"
    fi
  done
  if [[ $backends ]]; then # nor does a bucket keep one
    for i in "$to"/+([0-9]); do
      [[ -L $i || ! -d $i || $(ls -A "$i") ]] || echo "Keeps this folder." > "$i/.keep"
    done
  fi
  remove_others "$to"
}

declare -A status done_sources
for source in "${sources[@]}"; do
  [[ ! ${done_sources[$source]} ]] || continue
  done_sources[$source]=yes
  [[ ! $source -ef $destination ]] ||
    refuse "Build and install outside the source folder, as in: cmake -S . -B build"
  own_source=$(realpath -m "$source")
  own_project=$(realpath -m "${project:-$source}")
  make_folder "$destination"
  changed=()
  read_status "$source"/* "$destination"/*
  for entry in "$source"/*; do
    name=${entry##*/}
    if is_litter "$entry"; then
      continue
    elif [[ ! -d $entry ]]; then
      copy_entry "$entry" "$destination/$name"
    elif [[ ${models[$name]} ]]; then
      refuse "Two backends' MODELS folders each have a model $name; rename one."
    else
      models[$name]=yes
      copy_model "$entry" "$destination/$name"
    fi
  done
  put_all "$destination" "${changed[@]}"
done
remove_others "$destination"
