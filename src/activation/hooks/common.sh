_cuenv_hook() {
    local previous=$? script
    script=$(@CUENV@ __hook @SHELL@ "${_cuenv_seen-}" $$) && eval "$script"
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

