-- Finds the running servers and sends them commands.

local M = {}

local PREFIX = 'dart-gates: '

---@class dart_gates.RunResult
---@field passed boolean
---@field cancelled boolean
---@field broken boolean the run aborted without a result
---@field message string
---@field shown? true the server has sent `message` as a notification too

---@param message string
---@param level? integer
function M.show_message(message, level)
  vim.notify(PREFIX .. message, level or vim.log.levels.INFO)
end

---@return vim.lsp.Client[]
function M.get_clients()
  return vim.lsp.get_clients({ name = 'dart_gates' })
end

---@return vim.lsp.Client?
function M.get_buffer_client()
  return vim.lsp.get_clients({ name = 'dart_gates', bufnr = 0 })[1]
end

---@param bufnr integer
function M.save_buffer(bufnr)
  vim.api.nvim_buf_call(bufnr, function()
    vim.cmd('silent update')
  end)
end

---@param client vim.lsp.Client
---@param command string
---@param arguments any[]
---@param on_result? fun(result: any)
function M.execute_command(client, command, arguments, on_result)
  local params = { command = command, arguments = arguments }
  client:request('workspace/executeCommand', params, function(err, result)
    if err then
      M.show_message(err.message, vim.log.levels.ERROR)
    elseif on_result and result then
      on_result(result)
    end
  end)
end

--- Truncates `message` to one screen line: a longer one triggers the hit-enter prompt.
---@param message string
---@return string
local function truncate_message(message)
  local line, max_width = message:match('[^\n]*'), vim.v.echospace - #PREFIX
  if vim.fn.strchars(line) <= max_width then
    return line
  end
  return vim.fn.strcharpart(line, 0, max_width - 1) .. '…'
end

---@param params lsp.ShowMessageParams
function M.show_server_message(params)
  local levels = { vim.log.levels.ERROR, vim.log.levels.WARN }
  local message = params.message:gsub('^' .. vim.pesc(PREFIX), '')
  M.show_message(truncate_message(message), levels[params.type])
end

--- Saves the attached buffers (a run reads from disk), executes `command` and reports its result.
---@param client vim.lsp.Client
---@param command string
---@param arguments any[]
function M.start_run(client, command, arguments)
  for bufnr in pairs(client.attached_buffers) do
    local saved, err = pcall(M.save_buffer, bufnr)
    if not saved then
      return M.show_message('cannot save before the run: ' .. err, vim.log.levels.ERROR)
    end
  end
  ---@param result dart_gates.RunResult
  M.execute_command(client, command, arguments, function(result)
    local failed = not result.passed and not result.cancelled
    if not result.shown then
      M.show_message(truncate_message(result.message), failed and vim.log.levels.WARN or nil)
    end
    vim.api.nvim_exec_autocmds('User', { pattern = 'DartGatesRunEnded', data = result })
  end)
end

return M
