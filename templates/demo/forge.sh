# Stands in for GitLab in the demo: a draft merge request is a file.
# Arguments: the folder of drafts, the requirement's id, and to open one its title and its description's file.
set -e
[ -z "${3-}" ] || { printf 'Draft: %s\n\n' "$3"; cat "$4"; } >"$1/$2.md"
[ ! -e "$1/$2.md" ] || echo "https://gitlab.example.com/demo/shop/-/merge_requests/${2#R}"
