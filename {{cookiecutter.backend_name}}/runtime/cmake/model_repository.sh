#!/usr/bin/env bash
# The work of model_repository.cmake, which says what the arguments mean:
#   DESTINATION MIRROR PROJECT BACKENDS [NAME SOURCE LIBRARY]...
set -eo pipefail
shopt -s nullglob dotglob extglob lastpipe
export LC_ALL=C # a name is bytes
destination=$1 project=$3 backends=$4 mirror=
[[ $destination == /* ]] || destination=$PWD/$destination
[[ ${2^^} != @(ON|TRUE|1) ]] || mirror=yes
shift 4
large=1048576
declare -A name_of sources models kept placed
while (($#)); do
  name_of[$3]=$1 sources[$2]=yes
  shift 3
done

refuse() {
  printf 'error: %s\n' "$*" >&2
  exit 1
}

# put TO COMMAND...: by renaming, since writing into a file that a server has mapped would crash it.
put() {
  local fresh=${1%/*}/.triton_pipeline.new
  rm -rf "$fresh"
  "${@:2}" "$fresh"
  [[ -L $1 || ! -d $1 ]] || rm -rf "$1"
  mv -fT "$fresh" "$1"
}

copy=(cp -L --remove-destination --reflink=auto '--preserve=mode,timestamps')
link_or_copy() { ln -LT "$1" "$2" 2> /dev/null || "${copy[@]}" "$1" "$2"; }
make_folder() { [[ -d $1 && ! -L $1 ]] || { rm -f "$1" && install -d "$1"; }; }

# list -P|-H PATH: the type, mode, size, time and name of all in PATH, which -H follows if a link.
# An editor's lock (.#*) is a link to nothing, and Triton loads no model that holds one.
list() {
  find "$@" \( -name .gitkeep -o -name __pycache__ -o -name '.#*' -type l \) -prune \
    -o -type s -o -type p -o -printf '%y/%m/%s/%T@/%P\0'
}

# copy_tree -P|-H FROM TO
copy_tree() {
  local type mode size time name from to new=()
  local -A there
  list -P "$3" 2> /dev/null | while IFS=/ read -rd '' type mode size time name; do
    there[$3${name:+/$name}]=$type/$mode/$size/$time
  done || true # TO may not exist
  list "$1" "$2" | while IFS=/ read -rd '' type mode size time name; do
    from=$2${name:+/$name} to=$3${name:+/$name}
    kept[$to]=yes
    if [[ $type == l ]]; then
      copy_link "$from" "$to"
    elif [[ $type == d ]]; then
      make_folder "$to"
      printf -v mode %o $((8#$mode | 8#700))
      [[ ${there[$to]} == d/$mode/* ]] || chmod "$mode" "$to"
    elif [[ $mirror ]] && ((size > large)); then
      [[ ${there[$to]} == "f/$mode/$size/$time" ]] || put "$to" link_or_copy "$from"
    elif [[ $name && ! ${there[$to]} ]] && ((size <= large)); then
      new+=("$name") # a program for each of thousands of files would take long
    elif [[ ${there[$to]} != "f/$mode/$size/$time" || $from -ef $to ]]; then
      put "$to" "${copy[@]}" "$from"
    fi
  done
  ((${#new[@]} == 0)) ||
    (cd "$2" && printf '%s\0' "${new[@]}" | xargs -0 "${copy[@]}" --parents -t "$3" --)
}

# Only a link to a folder outside the project, or to a file beside it, stays a link: ONNX Runtime
# and Triton refuse a file that leaves its model.
copy_link() {
  local target real parent=$1
  readlink -z "$1" | IFS= read -rd '' target
  realpath -zm "$1" | IFS= read -rd '' real
  if [[ ! -f $1 && $real/ != "$real_source"/* && $real/ != "$real_project"/* ]]; then
    [[ $target == /* ]] || target=$real
    [[ -e $1 ]] || echo "warning: $1 is a link to $target, which must exist where it is served" >&2
  elif [[ ! -e $1 ]]; then
    refuse "$1 is a link to $target, which does not exist; mend it or remove it"
  elif [[ ! -f $1 || $target == */* ]]; then
    while [[ $parent == */* ]]; do
      parent=${parent%/*}
      [[ ! $parent -ef $1 ]] || refuse "$1 is a link to a folder that holds it; remove it"
    done
    copy_tree -H "$1" "$2"
    return
  fi
  [[ -L $2 && $(readlink "$2") == "$target" ]] || put "$2" ln -sT -- "$target"
}

# Triton takes the backend from any of a model's configs, or from a folder named <model>.<backend>.
uses_backend() {
  [[ $1 == *."$2" ]] || grep -qzE "(^|[[:space:];,}])backend\s*:\s*[\"']${2//./\\.}[\"']" \
    < <(grep -ahos '^[^#]*' "$1/config.pbtxt" "$1"/configs/*.pbtxt)
}

# Every model gets a hard link to one file, which the loader opens once, so that they share the
# backend's statics. Unlike a symbolic link, it leaves each model's folder whole by itself.
place_library() {
  local library=$1 model=$2 folder=$2 first=${placed[$1]} other
  if [[ $backends ]]; then
    folder=$backends/${name_of[$library]}
    mkdir -p "$folder"
    rm -f "$model/${library##*/}" # Triton would prefer it
    for other in "$model"/*.so "$model"/*.so.*; do # the backend's $ORIGIN is that folder
      put "$folder/${other##*/}" cp -aT "$other"
    done
  fi
  local to=$folder/${library##*/}
  if [[ $first ]]; then
    [[ $first -ef $to && ! -L $to ]] || put "$to" link_or_copy "$first"
  elif [[ -L $to || ! -f $to || $(sha1sum < "$library") != "$(sha1sum < "$to")" ]]; then
    put "$to" install -T -m 755 "$library"
  fi
  placed[$library]=${first:-$to} kept[$to]=yes
}

copy_model() {
  local from=$1 to=$2 versions=("$1"/+([0-9])) follow=-P needed=() library version
  for library in "${!name_of[@]}"; do
    if uses_backend "$from" "${name_of[$library]}"; then needed+=("$library") follow=-H; fi
  done
  copy_tree "$follow" "$from" "$to"
  [[ ${kept[$to]} ]] || return 0 # such as __pycache__
  [[ ! ${models[$to]} ]] ||
    refuse "Two backends' MODELS folders each have a model ${to##*/}; rename one."
  models[$to]=yes
  [[ ! -L $to ]] || return 0
  for library in "${needed[@]}"; do place_library "$library" "$to"; done
  # Triton loads no model without a version, and neither Git nor a bucket keeps an empty folder.
  ((${#versions[@]})) || { make_folder "$to/1" && kept[$to/1]=yes; }
  for version in "$to"/+([0-9]); do
    [[ ! $backends || -L $version || $(ls -A "$version") ]] ||
      echo "Keeps this folder." > "$version/.keep"
  done
}

for source in "${!sources[@]}"; do
  [[ ! $source -ef $destination ]] ||
    refuse "Build and install outside the source folder, as in: cmake -S . -B build"
  real_source=$(realpath -m "$source") real_project=$(realpath -m "${project:-$source}")
  make_folder "$destination"
  for entry in "$source"/*; do
    to=$destination/${entry##*/}
    if [[ -d $entry ]]; then copy_model "$entry" "$to"; else copy_tree -P "$entry" "$to"; fi
  done
done
if [[ $mirror ]]; then
  find "$destination" -depth -mindepth 1 -print0 | while IFS= read -rd '' entry; do
    [[ ${kept[$entry]} ]] || printf '%s\0' "$entry"
  done | xargs -0r rm -rf
fi
