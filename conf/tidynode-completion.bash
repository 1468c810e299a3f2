# bash completion for tidynode(8). Commands and options come from --help, so they cannot go stale.

_tidynode_from_help() {
	"$@" --help 2>/dev/null |
		sed -nE '/^(Commands|Options):/,/^$/ s/^  ([a-z-]+).*/\1/p'
}

_tidynode_wants_file() {
	[[ $COMP_CWORD -gt 1 && $1 != -* ]] &&
		[[ ${COMP_WORDS[1]} == config || " ${COMP_WORDS[*]} " == *' --summary '* ]]
}

_tidynode_candidates() {
	local program=$1 word=$2 previous=$3
	if ((COMP_CWORD == 1)); then
		compgen -W "$(_tidynode_from_help "$program")" -- "$word"
	elif [[ $previous == --user ]]; then
		compgen -u -- "$word"
	elif [[ $previous == --since ]]; then
		compgen -W '1h 12h 1d 7d' -- "$word"
	elif [[ $previous == --job ]]; then
		return
	elif _tidynode_wants_file "$word"; then
		compgen -f -- "$word"
	else
		compgen -W "$(_tidynode_from_help "$program" "${COMP_WORDS[1]}")" -- "$word"
	fi
}

_tidynode() {
	local word=$2 previous=$3
	# bash splits --user=alice at the sign.
	[[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}
	[[ ${COMP_WORDS[COMP_CWORD]} == = ]] && word=
	if _tidynode_wants_file "$word"; then
		compopt -o filenames 2>/dev/null
	fi
	mapfile -t COMPREPLY < <(_tidynode_candidates "$1" "$word" "$previous")
}

complete -F _tidynode tidynode
