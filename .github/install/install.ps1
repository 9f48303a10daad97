# Installs the dart-gates binary of one release on Windows, after verifying its checksum.
#
#   DART_GATES_INSTALL_DIR   The target directory. Default: ~\.local\bin
#   DART_GATES_RELEASE_URL   The directory of the release's files. Default: this script's release

# A script block, so that `Invoke-Expression` changes no variable of the caller.
& {
    $ErrorActionPreference = 'Stop'
    # The progress bar makes downloads many times slower in Windows PowerShell.
    $ProgressPreference = 'SilentlyContinue'

    # The release workflow fills in the placeholder.
    $releaseUrl = '@RELEASE_URL@'
    if ($env:DART_GATES_RELEASE_URL) { $releaseUrl = $env:DART_GATES_RELEASE_URL.TrimEnd('/') }
    if (-not $releaseUrl.Contains('://')) {
        throw "Set DART_GATES_RELEASE_URL to the URL of a release's files, or use a release's copy of this script"
    }
    $installDirectory = $env:DART_GATES_INSTALL_DIR
    if (-not $installDirectory) { $installDirectory = Join-Path $HOME '.local\bin' }
    # Windows on Arm emulates x64.
    $archive = 'dart-gates-win32-x64.tar.gz'

    $installDirectory = (New-Item -ItemType Directory -Force -Path $installDirectory).FullName
    $target = Join-Path $installDirectory 'dart-gates.exe'
    $tempDirectory = Join-Path ([IO.Path]::GetTempPath()) ([IO.Path]::GetRandomFileName())
    New-Item -ItemType Directory -Path $tempDirectory | Out-Null
    Push-Location -LiteralPath $tempDirectory
    try {
        foreach ($name in 'SHA256SUMS', $archive) {
            Invoke-WebRequest -UseBasicParsing -Uri "$releaseUrl/$name" -OutFile $name
        }
        $checksum = (Get-FileHash -Algorithm SHA256 $archive).Hash
        if ((Get-Content SHA256SUMS) -notcontains "$checksum  $archive") {
            throw "The SHA-256 checksum of $archive, $checksum, is not the one in SHA256SUMS; nothing was installed"
        }
        tar -xzf $archive dart-gates.exe
        if ($LASTEXITCODE -ne 0) { throw "Cannot extract $archive" }
        Move-Item -Force -LiteralPath dart-gates.exe -Destination $target
    } finally {
        Pop-Location
        Remove-Item -Recurse -Force -LiteralPath $tempDirectory
    }

    "Installed $(& $target --version) in $installDirectory"
    if (($env:PATH -split [IO.Path]::PathSeparator) -notcontains $installDirectory) {
        'Add that directory to PATH.'
    }
}
