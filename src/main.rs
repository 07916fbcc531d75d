#![forbid(unsafe_code)]

mod cli;

use std::process::ExitCode;

fn main() -> ExitCode {
    // The hub's transfer library reports on its downloads unless the environment tells it not to.
    // The variable is set here, before there is a second thread.
    dotenvy::from_read(&b"HF_HUB_DISABLE_TELEMETRY=1"[..]).ok();
    match cli::Command::run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            cli::log(format_args!("error: {error:#}"));
            ExitCode::FAILURE
        }
    }
}
