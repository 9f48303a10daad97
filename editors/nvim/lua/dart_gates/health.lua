-- :checkhealth dart_gates

local M = {}

local health = vim.health

---@param config vim.lsp.Config
local function check_binary(config)
  local cmd = config.cmd
  if type(cmd) ~= 'table' then
    return health.info('`cmd` is a function, so the binary is not checked')
  elseif vim.fn.executable(cmd[1]) == 0 then
    return health.error(
      cmd[1] .. ' was not found',
      'Put it on PATH, or set `cmd`: :help dart-gates-setup'
    )
  end
  local process = vim.system({ cmd[1], '--version' }, { text = true }):wait(10000)
  if process.code == 0 then
    health.ok(('%s (%s)'):format(vim.trim(process.stdout), vim.fn.exepath(cmd[1])))
  else
    health.error(('%s --version failed: %s'):format(cmd[1], vim.trim(process.stderr or '')))
  end
end

---@param config vim.lsp.Config
local function check_sdk(config)
  local sdk_path = vim.tbl_get(config, 'settings', 'dartGates', 'sdkPath')
  if type(sdk_path) == 'string' then
    health.info('SDK from `sdkPath`: ' .. sdk_path)
  elseif vim.fn.executable('dart') == 1 then
    health.ok('Dart: ' .. vim.fn.exepath('dart'))
  else
    health.warn('dart is not on PATH', 'Add it to PATH, use FVM, or set `sdkPath`')
  end
end

local function check_servers()
  local clients = require('dart_gates.server').get_clients()
  if #clients == 0 then
    local advice = "Call vim.lsp.enable('dart_gates'), and open a Dart file of a package"
    return health.warn('No server is running', advice)
  end
  for _, client in ipairs(clients) do
    local on_save = vim.tbl_get(client.settings, 'dartGates', 'runOnSave') and 'on' or 'off'
    health.ok(('Serving %s, run on save is %s'):format(client.root_dir, on_save))
  end
  local status = require('dart_gates.status')
  for _, package in ipairs(status.get_packages()) do
    local gate_count = status.format_count(#package.gates, 'gate')
    health.info(('Package %s: %s'):format(package.name, gate_count))
  end
end

function M.check()
  health.start('dart-gates')
  if vim.fn.has('nvim-0.11') == 0 then
    return health.error('Neovim 0.11 or later is required')
  end
  local config = assert(vim.lsp.config.dart_gates)
  check_binary(config)
  check_sdk(config)
  check_servers()
end

return M
