# True when no process need be started: nothing has moved, and every file that decides the
# environment is older than the record of this shell's entering it.
_cuenv_is_settled() {
    [[ ${_cuenv_place-} == "$PWD:${LD_LIBRARY_PATH-}:${CUENV_PREFIX-}:${CUENV_VARIANT-}" && -n ${_cuenv_entered-} ]] || return
    [[ ! -e cuenv.yaml || $_cuenv_entered -nt cuenv.yaml ]] || return
    local file
    for file in "${_cuenv_watched[@]}"; do
        [[ -e $file && $_cuenv_entered -nt $file ]] || return
    done
}

_cuenv_hook() {
    local previous=$? script
    if ! _cuenv_is_settled; then
        script=$(@CUENV@ __hook @SHELL@ "${_cuenv_seen-}" $$) && eval "$script"
        _cuenv_place=$PWD:${LD_LIBRARY_PATH-}:${CUENV_PREFIX-}:${CUENV_VARIANT-}
    fi
    # The name holds only letters, digits and ._-+ so the prompt cannot run it.
    local label=${CUENV_ENV:+(${CUENV_ENV//[^[:alnum:]._+-]/}) }
    if [[ $label != "${_cuenv_label-}" || ${PS1-} != *"$label"* ]]; then
        PS1=${PS1-}
        [[ -z ${_cuenv_label-} ]] || PS1=${PS1/"$_cuenv_label"/}
        PS1=$label$PS1
        _cuenv_label=$label
    fi
    return $previous
}

cuenv() {
    case " $* " in
        *" --help "* | *" -h "*) @CUENV@ "$@" ;;
        " activate "* | " deactivate "* | " -"[qv]" activate "* | " -"[qv]" deactivate "*)
            local script
            script=$(@CUENV@ "$@" --shell @SHELL@ --shell-pid $$) && eval "$script"
            ;;
        *) @CUENV@ "$@" ;;
    esac
}

