//! `?` on each public error type, in a function that returns `madlab::Result`.

use madlab::attr::{self, FieldError, UnknownAttribute, ib};
use madlab::decode::{DecodeError, read_mad};
use madlab::stats::PoolEmpty;
use madlab::{Error, InputError, Limit, ParseIdError, RegisterError, SendError, Topology};

use crate::*;

/// Passes an error on with `?`, and checks that its text survives.
#[track_caller]
fn passed_on<E: std::error::Error>(error: E) -> Error
where
    Error: From<E>,
{
    let text = error.to_string();
    let pass_on = || -> madlab::Result<()> { Err(error)? };
    let error = pass_on().unwrap_err();
    assert!(error.to_string().contains(&text), "{error} has lost {text:?}");
    error
}

#[test]
fn the_error_for_a_file_a_name_or_a_value_becomes_input() {
    let errors = [
        passed_on::<InputError>(Topology::generate("ring:3").unwrap_err()),
        passed_on::<ParseIdError>("0,0".parse::<madlab::DrPath>().unwrap_err()),
        passed_on::<FieldError>(ib::PortInfo::default().try_set_lmc(8).unwrap_err()),
        passed_on::<UnknownAttribute>(attr::find(Flavor::Ib, "fans").unwrap_err()),
        passed_on::<DecodeError>(read_mad(&b"010"[..]).unwrap_err()),
        passed_on::<Limit>(Limit::Agents),
    ];
    assert!(errors.iter().all(|error| matches!(error, Error::Input(_))), "{errors:?}");
}

#[test]
fn the_errors_of_the_stack_keep_their_variants() {
    let Pair { client, to, .. } = Pair::new(vendor());
    let register = client.port().register(Class::vendor(0x30, 0)).unwrap_err();
    let Error::Register(cause) = register else { panic!("{register:?}") };
    assert_eq!(passed_on::<RegisterError>(cause), register);

    let stranger = madlab::Address::from(to).with_pkey(madlab::PKey(6));
    let send = client.request(stranger, Method::GET, &[]).unwrap_err();
    let Error::Send(cause) = send else { panic!("{send:?}") };
    assert_eq!(passed_on::<SendError>(cause), send);

    let empty = builder().small_buffers(0).start().unwrap_err();
    let Error::PoolEmpty(cause) = empty else { panic!("{empty:?}") };
    assert_eq!(passed_on::<PoolEmpty>(cause), empty);
}

#[cfg(feature = "exec")]
#[test]
fn the_errors_of_running_a_program_convert_too() {
    use madlab::exec::{ExecError, Refusal};

    assert!(matches!(passed_on(ExecError::NotFound("ibstat".into())), Error::Input(_)));
    assert!(matches!(passed_on(Refusal::Static), Error::Input(_)));
}
