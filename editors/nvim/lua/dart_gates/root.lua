-- Decides which files the server attaches to, and its root directory.

local M = {}

local MANIFEST = 'test-gates.json'

---@param directory string
---@param path string
---@return boolean
local function contains_path(directory, path)
  return vim.fs.relpath(directory, path) ~= nil
end

--- Jumping to a definition in the pub cache or an SDK must not start a server there.
---@param package string
---@return boolean
local function is_local_package(package)
  local cwd = vim.fn.getcwd()
  local overlaps_cwd = contains_path(cwd, package) or contains_path(package, cwd)
  return overlaps_cwd and not package:find('/.pub-cache/', 1, true)
end

--- Prefers the repository root, so that one server receives edits in all packages of a monorepo.
---@param package string
---@return string
local function find_workspace_root(package)
  local repository = vim.fs.root(package, '.git')
  local home = vim.fs.normalize(vim.uv.os_homedir() or '/')
  return repository and not contains_path(repository, home) and repository or package
end

---@param file string
---@return string? root nil if the server must not attach to `file`
function M.find_root(file)
  if not vim.endswith(file, '.dart') and vim.fs.basename(file) ~= MANIFEST then
    return nil
  end
  local manifest_directory = vim.fs.root(file, MANIFEST)
  if manifest_directory then
    return find_workspace_root(manifest_directory)
  end
  local package = vim.fs.root(file, 'pubspec.yaml')
  return package and is_local_package(package) and find_workspace_root(package) or nil
end

return M
