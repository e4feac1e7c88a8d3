function _cuenv_hook --on-event fish_prompt --on-variable PWD
    @CUENV@ __hook fish "$_cuenv_seen" $fish_pid | source
end

function cuenv
    if string match -qr -- '^(-[qv] )?(de)?activate( |$)' "$argv"; and not contains -- --help $argv; and not contains -- -h $argv
        @CUENV@ $argv --shell fish --shell-pid $fish_pid | source
        return $pipestatus[1]
    end
    @CUENV@ $argv
end

if functions -q fish_prompt; and not functions -q _cuenv_plain_prompt
    functions -c fish_prompt _cuenv_plain_prompt
    function fish_prompt
        # First, so that it still sees the last command's status.
        set -l plain (_cuenv_plain_prompt | string collect --no-trim-newlines)
        set -q CUENV_ENV; and printf '(%s) ' $CUENV_ENV
        printf %s $plain
    end
end
