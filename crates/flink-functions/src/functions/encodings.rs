//! Digests, and strings to and from bytes.

use std::fmt::Write;
use std::sync::Arc;

use base64::Engine;
use base64::engine::DecodePaddingMode;
use base64::engine::general_purpose::{GeneralPurpose, GeneralPurposeConfig, STANDARD};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::{Result, ScalarValue, plan_err};
use datafusion::functions::{crypto, encoding};
use datafusion::logical_expr::{Expr, ScalarUDF, lit};
use sha1::{Digest, Sha1};

use super::Function;
use crate::call::Call;
use crate::java::charset::Charset;
use crate::kernel::compiled::Compiled;
use crate::kernel::rows::Stop;
use crate::signature::Parameter::*;
use crate::typed::Typed;

pub(super) const FUNCTIONS: &[Function] = &[
    ("md5", &[Octets], |call| call.native(crypto::md5())),
    ("sha1", &[Octets], |call| {
        call.total()
            .each_text(|row| Ok(hex(&Sha1::digest(row.bytes(0)?)).into()))
    }),
    ("sha224", &[Octets], |call| digest(call, crypto::sha224())),
    ("sha256", &[Octets], |call| digest(call, crypto::sha256())),
    ("sha384", &[Octets], |call| digest(call, crypto::sha384())),
    ("sha512", &[Octets], |call| digest(call, crypto::sha512())),
    ("sha2", &[Octets, Integer], sha2),
    ("hex", &[Any], hexadecimal),
    ("to_base64", &[Octets], |call| {
        call.total()
            .each_text(|row| Ok(STANDARD.encode(row.bytes(0)?).into()))
    }),
    ("from_base64", &[Octets], from_base64),
    ("encode", &[Octets, Text], encode),
    ("decode", &[Octets, Text], decode),
];

fn hex(bytes: &[u8]) -> String {
    bytes.iter().fold(String::new(), |mut text, byte| {
        let _ = write!(text, "{byte:02x}");
        text
    })
}

fn digest(call: Call, algorithm: Arc<ScalarUDF>) -> Result<Expr> {
    Ok(encoding::encode().call(vec![call.native(algorithm)?, lit("hex")]))
}

fn sha2(mut call: Call) -> Result<Expr> {
    const LENGTHS: [i32; 4] = [224, 256, 384, 512];
    let [value, bits] = call.take()?;
    if let Some(ScalarValue::Int32(Some(bits))) = bits.constant()
        && !LENGTHS.contains(bits)
    {
        return plan_err!("SHA2 makes digests of 224, 256, 384 or 512 bits, not {bits}");
    }
    let mut branches = Vec::new();
    for length in LENGTHS {
        let digest = call.scope.call(&format!("sha{length}"), [value.clone()])?;
        branches.extend([Typed::literal(length), digest]);
    }
    branches.extend([Typed::literal(ScalarValue::Null), bits]);
    Ok(call.scope.call("case of", branches)?.expr)
}

fn hexadecimal(call: Call) -> Result<Expr> {
    match call.arg(0)?.data_type() {
        whole if whole.is_integer() => call
            .total()
            .each_text(|row| Ok(format!("{:X}", row.integer(0)?).into())),
        other if Octets.accepts(other) => call
            .total()
            .each_text(|row| Ok(hex(row.bytes(0)?).to_uppercase().into())),
        _ => call.mismatch(),
    }
}

fn from_base64(call: Call) -> Result<Expr> {
    let lenient = GeneralPurposeConfig::new()
        .with_decode_padding_mode(DecodePaddingMode::Indifferent)
        .with_decode_allow_trailing_bits(true);
    let engine = GeneralPurpose::new(&base64::alphabet::STANDARD, lenient);
    call.total()
        .failing()
        .each_text(move |row| match engine.decode(row.bytes(0)?) {
            Ok(bytes) => Ok(String::from_utf8_lossy(&bytes).into_owned().into()),
            Err(error) => Err(Stop::Failed(format!("the text is not Base64: {error}"))),
        })
}

/// DataFusion's functions of the same names take these in place of a character set.
fn names_a_notation(call: &Call) -> Result<bool> {
    Ok(matches!(
        call.arg(1)?.constant_text(),
        Some("hex" | "base64")
    ))
}

fn encode(call: Call) -> Result<Expr> {
    if names_a_notation(&call)? {
        return call.native(encoding::encode());
    }
    let charset = Compiled::new(&call, 1, Charset::named);
    call.total().each(DataType::Binary, move |row| {
        Ok(charset.get(row)?.encode(row.text(0)?))
    })
}

fn decode(call: Call) -> Result<Expr> {
    if names_a_notation(&call)? {
        return call.native(encoding::decode());
    }
    let charset = Compiled::new(&call, 1, Charset::named);
    call.total()
        .each_text(move |row| Ok(charset.get(row)?.decode(row.bytes(0)?)))
}
