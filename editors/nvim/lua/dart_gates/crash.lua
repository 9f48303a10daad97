-- Reports a crash of the server and restarts it, which Neovim does not do by itself.

local server = require('dart_gates.server')

local M = {}

local MAX_RESTARTS = 4
local SIGTERM = 15

local restart_count = 0

--- The `on_exit` callback of the client, which runs in a fast event.
---@param code integer
---@param signal integer
---@param client_id integer
function M.handle_exit(code, signal, client_id)
  local client = vim.lsp.get_client_by_id(client_id)
  -- A server that Neovim stops by force exits with 1 or by SIGTERM.
  if not client or signal == SIGTERM or (signal == 0 and code <= 1) then
    return
  end
  local config, buffers = client.config, vim.tbl_keys(client.attached_buffers)
  config.settings = client.settings
  vim.schedule(function()
    restart_count = restart_count + 1
    if restart_count > MAX_RESTARTS then
      local message = 'the server has crashed repeatedly. :edit starts it again'
      return server.show_message(message, vim.log.levels.ERROR)
    end
    server.show_message('the server has crashed and is restarting', vim.log.levels.WARN)
    for _, bufnr in ipairs(vim.tbl_filter(vim.api.nvim_buf_is_loaded, buffers)) do
      vim.lsp.start(config, { bufnr = bufnr })
    end
  end)
end

return M
