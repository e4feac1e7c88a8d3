autoload -Uz add-zsh-hook
add-zsh-hook precmd _cuenv_hook
add-zsh-hook chpwd _cuenv_hook
