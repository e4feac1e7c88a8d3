function global:_cuenv_hook {
    $previous = Get-Variable -Scope Global -Name LASTEXITCODE -ValueOnly -ErrorAction Ignore
    $script = & @CUENV@ __hook powershell "$global:_cuenv_seen " $PID
    if ($script) { Invoke-Expression ($script -join "`n") }
    $global:LASTEXITCODE = $previous
}
$global:_cuenv_seen = ''

function global:cuenv {
    if ("$args" -match '^(-[qv] )?(de)?activate( |$)' -and $args -notcontains '--help' -and $args -notcontains '-h') {
        $script = & @CUENV@ @args --shell powershell --shell-pid $PID
        if ($LASTEXITCODE -eq 0 -and $script) { Invoke-Expression ($script -join "`n") }
    } elseif ($MyInvocation.ExpectingInput) {
        $input | & @CUENV@ @args
    } else {
        & @CUENV@ @args
    }
}

if (-not (Test-Path Function:_cuenv_plain_prompt)) {
    $function:global:_cuenv_plain_prompt = $function:prompt
    function global:prompt {
        $plain = _cuenv_plain_prompt
        _cuenv_hook
        if ($env:CUENV_ENV) { "($env:CUENV_ENV) $plain" } else { $plain }
    }
}
