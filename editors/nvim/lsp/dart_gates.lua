-- The configuration that `vim.lsp.enable('dart_gates')` reads.

---@type vim.lsp.Config
return {
  cmd = { 'dart-gates', '--stdio' },
  filetypes = { 'dart', 'json', 'jsonc' },
  root_dir = function(bufnr, on_dir)
    local root = require('dart_gates.root').find_root(vim.api.nvim_buf_get_name(bufnr))
    if root then
      on_dir(root)
    end
  end,
  init_options = { statusNotifications = true, runNotifications = true },
  on_exit = require('dart_gates.crash').handle_exit,
  handlers = {
    ['window/logMessage'] = function(_, params)
      require('dart_gates.log').append_message(params.message)
    end,
    ['window/showMessage'] = function(_, params)
      require('dart_gates.server').show_server_message(params)
    end,
    ['dartGates/runMessage'] = function(_, params)
      require('dart_gates.server').show_server_message(params)
    end,
    ['dartGates/status'] = function(_, status, context)
      require('dart_gates.status').update_status(context.client_id, status)
      require('dart_gates.lenses').refresh_lenses(context.client_id)
    end,
  },
  commands = require('dart_gates.commands'),
}
