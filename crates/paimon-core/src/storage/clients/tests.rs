//! These look at what the options choose, and send no request.

use object_store::aws::AmazonS3ConfigKey;

use super::*;

const AZURE: &str = "abfss://box@me.dfs.core.windows.net";

fn pairs(text: &str) -> Options {
    text.split_whitespace()
        .map(|pair| pair.split_once('=').unwrap())
        .collect()
}

fn refusal(root: &str, options: &str, variables: &str) -> String {
    let (service, variables) = (
        Service::of(root.split_once(':').unwrap().0),
        pairs(variables),
    );
    let read = |name: &str| variables.get(name).cloned();
    let client = service.unwrap().client(root, &pairs(options), &read);
    client.err().unwrap().to_string()
}

#[test]
fn no_client_is_made_that_would_ask_a_metadata_address() {
    let container = "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI=/x AWS_ROLE_ARN=r AZURE_CLIENT_ID=c";
    for (root, options) in [
        ("s3://b", ""),
        ("s3a://b", "s3.access-key= s3.bucket.other.access-key=a"),
        (
            "s3://b",
            "s3.aws.credentials.provider=DefaultAWSCredentialsProviderChain",
        ),
        ("oss://b", "fs.oss.endpoint=127.0.0.1:1"),
        ("gs://b", ""),
        ("gs://b", "fs.gs.auth.type=APPLICATION_DEFAULT"),
        (
            AZURE,
            "fs.azure.account.key.other.dfs.core.windows.net=a2V5",
        ),
    ] {
        let refusal = refusal(root, options, container);
        assert!(refusal.contains("no credentials"), "{root}: {refusal}");
    }
}

#[test]
fn bad_options_are_named_and_their_values_are_not() {
    let variables = "AWS_ACCESS_KEY_ID=a AWS_SECRET_ACCESS_KEY=b";
    for (root, options, named) in [
        ("s3://b", "s3.secret-key=hush", "'s3.access-key' is missing"),
        (
            "s3://b",
            "s3.access-key=hush\u{7} s3.secret-key=b",
            "'s3.access-key' must be ASCII",
        ),
        (
            "s3://b",
            "s3.endpoint=http://a:hush@127.0.0.1",
            "'s3.endpoint' must be a host",
        ),
        ("s3://b", "s3.path.style.access=hush", "true or false"),
        ("s3://b", "s3.region=hush/", "a region's name"),
        ("s3://b", "fs.s3a.assumed.role.arn=hush", "not supported"),
        (
            "s3://b",
            "s3.encryption.algorithm=SSE-C s3.encryption.key=hush",
            "AES256",
        ),
        ("s3://b?", "", "s3://bucket/path"),
        ("oss://b", "", "'fs.oss.endpoint' is missing"),
        (
            "oss://b",
            "fs.oss.server-side-encryption=KMS",
            "not supported",
        ),
        ("gs://b", "fs.gs.auth.type=hush", "UNAUTHENTICATED"),
        (
            "abfs://box@me.dfs.example.invalid",
            "azure.account.key=hush",
            "core.windows.net",
        ),
        (
            AZURE,
            "azure.account.oauth2.client.id=hush",
            "client.secret' is missing",
        ),
    ] {
        let refusal = refusal(root, options, variables);
        assert!(
            refusal.contains(named) && !refusal.contains("hush"),
            "{refusal}"
        );
    }
}

#[test]
fn endpoints_and_regions_follow_the_options() {
    let address = |builder: Result<object_store::aws::AmazonS3Builder>| {
        let (builder, keys) = (
            builder.unwrap(),
            [AmazonS3ConfigKey::Endpoint, AmazonS3ConfigKey::Region],
        );
        keys.map(|key| builder.get_config_value(&key).unwrap())
            .join(" ")
    };
    let keys = |name: &str| name.contains("ACCESS_KEY").then(|| "key".into());
    for (options, expected) in [
        ("", "https://b.s3.us-east-1.amazonaws.com us-east-1"),
        (
            "s3.endpoint=s3.eu-west-1.amazonaws.com",
            "https://b.s3.eu-west-1.amazonaws.com eu-west-1",
        ),
        (
            "fs.s3a.endpoint=a.test s3.path-style-access=true",
            "https://a.test us-east-1",
        ),
        (
            "s3.endpoint=minio:9000 s3.connection.ssl.enabled=false",
            "http://minio:9000 us-east-1",
        ),
        (
            "fs.s3a.bucket.b.endpoint=b.test s3.endpoint=a.test fs.s3.region=r",
            "https://b.b.test r",
        ),
    ] {
        assert_eq!(address(s3::builder("b", &pairs(options), &keys)), expected);
    }
    let options = pairs("fs.oss.endpoint=oss-cn-beijing.test");
    for (place, expected) in [
        ("b", "https://b.oss-cn-beijing.test cn-beijing"),
        (
            "oss-eu-1-internal.test/b",
            "https://b.oss-eu-1-internal.test eu-1",
        ),
        ("b.oss-eu-1.test", "https://b.oss-eu-1.test eu-1"),
    ] {
        assert_eq!(address(oss::builder(place, &options, &keys)), expected);
    }
}
