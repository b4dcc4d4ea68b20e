@echo off
rem `make run` and `make test` for Windows, which has no make. In PowerShell, type `.\make run`.
setlocal
cd /d "%~dp0"
if not exist .venv\installed (
  py -3 -m venv --clear .venv || python -m venv --clear .venv || exit /b 1
  .venv\Scripts\python -m pip install -r requirements.txt || exit /b 1
  type nul > .venv\installed
)
if "%1"=="test" (
  .venv\Scripts\python -m pip install -e ".[test]" || exit /b 1
  .venv\Scripts\python -m pytest --numprocesses 2 --dist worksteal -m "not slow"
) else (
  .venv\Scripts\smootherlab
)
