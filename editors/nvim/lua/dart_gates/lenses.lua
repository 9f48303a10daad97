-- Enables the server's code lenses, which Neovim disables by default.

local M = {}

local has_auto_refresh = vim.fn.has('nvim-0.12') == 1

---@return boolean
local function is_enabled()
  return vim.g.dart_gates_lenses ~= false and vim.g.dart_gates_lenses ~= 0
end

---@param bufnr integer
function M.enable_lenses(bufnr)
  if not is_enabled() then
    return
  elseif has_auto_refresh then
    vim.lsp.codelens.enable(true, { bufnr = bufnr })
  else
    ---@diagnostic disable-next-line: deprecated
    vim.lsp.codelens.refresh({ bufnr = bufnr })
  end
end

--- Neovim 0.11 does not support workspace/codeLens/refresh.
---@param client_id integer
function M.refresh_lenses(client_id)
  local client = vim.lsp.get_client_by_id(client_id)
  if client and not has_auto_refresh then
    vim.iter(vim.tbl_keys(client.attached_buffers)):each(M.enable_lenses)
  end
end

return M
