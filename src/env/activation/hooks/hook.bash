# Last, so that a theme which rewrites PS1 at every prompt keeps the label.
if [[ ${PROMPT_COMMAND[*]-} != *_cuenv_hook* ]]; then
    PROMPT_COMMAND=${PROMPT_COMMAND:+$PROMPT_COMMAND$'\n'}_cuenv_hook
fi
