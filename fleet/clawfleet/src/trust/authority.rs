//! The fleet's own certificate authority.
//!
//! Nothing that it signs depends on a clock. A Pi boots days or years behind, and nobody drives to 10,000 cabinets to
//! renew a certificate, so all are valid from 2000 with no end, and revocation is the one way out.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clawfleet_hub::text::random;
use clawfleet_protocol::bytes::Hex;
use rcgen::{
    BasicConstraints, CertificateParams, CertificateRevocationListParams, DistinguishedName, DnType,
    ExtendedKeyUsagePurpose, IsCa, Issuer, KeyIdMethod, KeyPair, KeyUsagePurpose, PublicKeyData, RevokedCertParams,
    SerialNumber, date_time_ymd,
};

use super::files;
use super::register::AUTHORITY_KEY;
use super::register::{self, Proof, Register};

pub const CERTIFICATE: &str = "ca.crt";
pub struct Authority {
    issuer: Issuer<'static, KeyPair>,
    /// In PEM.
    pub certificate: String,
}

/// A key and its certificate, in PEM.
pub struct Issued {
    pub key: String,
    pub certificate: String,
    pub serial: Hex<16>,
}

impl Authority {
    pub fn exists(data: &Path) -> bool {
        register::folder(data).join(CERTIFICATE).exists()
    }

    /// Makes it on first use. The caller holds the register's lock.
    pub fn open(data: &Path, register: &Register) -> Result<Self> {
        let folder = register::folder(data);
        if !Self::exists(data) {
            let lost = folder.join(CERTIFICATE);
            ensure!(!register.has_certificates(), "{} is missing; put it back from a backup", lost.display());
            register.save(data)?;
            let (mut params, _) = params(&format!("Clawfleet authority {}", Hex(random::<4>()?)))?;
            params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
            params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
            files::replace(
                &folder,
                CERTIFICATE,
                &params.self_signed(&load_or_create_key(&folder, AUTHORITY_KEY)?)?.pem(),
                files::PUBLIC,
            )?;
        }
        let certificate = files::read(&folder.join(CERTIFICATE))?;
        let issuer = Issuer::from_ca_cert_pem(&certificate, read_key(&folder.join(AUTHORITY_KEY))?);
        let issuer = issuer.with_context(|| format!("{} is damaged", folder.join(CERTIFICATE).display()))?;
        Ok(Self { issuer, certificate })
    }

    /// For a cabinet or a hub. It cannot pass for the broker's.
    pub fn issue(&self, name: &str) -> Result<Issued> {
        let key = KeyPair::generate()?;
        let (certificate, serial) = self.certify_client(name, &key)?;
        Ok(Issued { certificate, key: key.serialize_pem(), serial })
    }

    /// As [`issue`](Self::issue), for a key that its holder has made. Returns the certificate and its serial number.
    pub fn certify_client(&self, name: &str, key: &impl PublicKeyData) -> Result<(String, Hex<16>)> {
        let (mut params, serial) = params(name)?;
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth];
        Ok((params.signed_by(key, &self.issuer)?.pem(), serial))
    }

    /// For the broker, under each of its names and addresses. It cannot log in.
    pub fn certify_broker(&self, hosts: Vec<String>, key: &KeyPair) -> Result<String> {
        let (mut params, _) = params("@broker")?;
        params.subject_alt_names = CertificateParams::new(hosts)?.subject_alt_names;
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        Ok(params.signed_by(key, &self.issuer)?.pem())
    }

    /// In PEM. OpenSSL refuses every client under a list that has expired or is not valid yet, so it is neither.
    pub fn revocation_list(&self, register: &Register) -> Result<String> {
        let revoked = register.credentials.iter().filter_map(|credential| match credential.proof {
            Proof::Certificate(serial) => Some(RevokedCertParams {
                serial_number: SerialNumber::from_slice(&serial.0),
                revocation_time: date_time_ymd(1970, 1, 1) + credential.revoked?.as_duration().unsigned_abs(),
                reason_code: None,
                invalidity_date: None,
            }),
            Proof::Password(_) => None,
        });
        let revoked_certs: Vec<_> = revoked.collect();
        let (number, (always, _)) = (revoked_certs.len() as u64 + 1, params("")?);
        let list = CertificateRevocationListParams {
            // Of two lists that it has loaded, OpenSSL takes the later.
            this_update: always.not_before + Duration::from_secs(number),
            next_update: always.not_after,
            crl_number: number.into(),
            issuing_distribution_point: None,
            revoked_certs,
            key_identifier_method: KeyIdMethod::Sha256,
        };
        Ok(list.signed_by(&self.issuer)?.pem()?)
    }
}

fn params(common_name: &str) -> Result<(CertificateParams, Hex<16>)> {
    let (mut params, mut serial) = (CertificateParams::default(), random::<16>()?);
    // Positive, and of one length.
    serial[0] = serial[0] & 0x7f | 0x40;
    params.serial_number = Some(SerialNumber::from_slice(&serial));
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, common_name);
    params.not_before = date_time_ymd(2000, 1, 1);
    // RFC 5280's way of saying never.
    params.not_after = date_time_ymd(9999, 12, 31) + Duration::from_secs(24 * 60 * 60 - 1);
    params.is_ca = IsCa::ExplicitNoCa;
    params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    params.use_authority_key_identifier_extension = true;
    Ok((params, Hex(serial)))
}

fn read_key(path: &Path) -> Result<KeyPair> {
    KeyPair::from_pem(&files::read(path)?).with_context(|| format!("{} does not hold a key", path.display()))
}

/// The key in that file, which is made only if there is none.
pub fn load_or_create_key(folder: &Path, name: &str) -> Result<KeyPair> {
    if !folder.join(name).exists() {
        files::replace(folder, name, &KeyPair::generate()?.serialize_pem(), files::SECRET)?;
    }
    read_key(&folder.join(name))
}
