package dev.slotrun.e2b.internal.edge;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.slotrun.base.Durable;
import dev.slotrun.base.Sha256;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.e2b.internal.wire.Wire;
import java.io.IOException;
import java.io.StringReader;
import java.io.StringWriter;
import java.math.BigInteger;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.KeyFactory;
import java.security.KeyPair;
import java.security.KeyPairGenerator;
import java.security.KeyStore;
import java.security.PrivateKey;
import java.security.PublicKey;
import java.security.Signature;
import java.security.cert.X509Certificate;
import java.security.spec.PKCS8EncodedKeySpec;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Date;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.bouncycastle.asn1.DEROctetString;
import org.bouncycastle.asn1.pkcs.PKCSObjectIdentifiers;
import org.bouncycastle.asn1.pkcs.PrivateKeyInfo;
import org.bouncycastle.asn1.x500.X500Name;
import org.bouncycastle.asn1.x509.BasicConstraints;
import org.bouncycastle.asn1.x509.ExtendedKeyUsage;
import org.bouncycastle.asn1.x509.Extension;
import org.bouncycastle.asn1.x509.GeneralName;
import org.bouncycastle.asn1.x509.GeneralNames;
import org.bouncycastle.asn1.x509.GeneralSubtree;
import org.bouncycastle.asn1.x509.KeyPurposeId;
import org.bouncycastle.asn1.x509.KeyUsage;
import org.bouncycastle.asn1.x509.NameConstraints;
import org.bouncycastle.asn1.x9.X9ObjectIdentifiers;
import org.bouncycastle.cert.X509CertificateHolder;
import org.bouncycastle.cert.X509v3CertificateBuilder;
import org.bouncycastle.cert.jcajce.JcaX509CertificateConverter;
import org.bouncycastle.cert.jcajce.JcaX509ExtensionUtils;
import org.bouncycastle.cert.jcajce.JcaX509v3CertificateBuilder;
import org.bouncycastle.openssl.PEMKeyPair;
import org.bouncycastle.openssl.PEMParser;
import org.bouncycastle.openssl.jcajce.JcaPEMWriter;
import org.bouncycastle.openssl.jcajce.JcaPKCS8Generator;
import org.bouncycastle.operator.OperatorCreationException;
import org.bouncycastle.operator.jcajce.JcaContentSignerBuilder;
import org.jspecify.annotations.Nullable;

/** The listener's TLS identity: the operator's, or a wildcard certificate from a CA that is kept in the state folder. */
public final class Certificates {
    private Certificates() {}

    public static KeyStore identity(String domain, @Nullable Path certificate, @Nullable Path key, Path folder)
            throws IOException {
        try {
            return certificate == null || key == null ? issue(domain, folder) : load(certificate, key);
        } catch (GeneralSecurityException | OperatorCreationException error) {
            throw new IOException("cannot set up TLS: " + error.getMessage(), error);
        }
    }

    private static KeyStore load(Path certificate, Path keyFile) throws IOException, GeneralSecurityException {
        List<X509Certificate> chain = readCertificates(certificate);
        PrivateKey key = readKey(keyFile);
        Signature proof = Signature.getInstance(key.getAlgorithm().equals("RSA") ? "SHA256withRSA" : "SHA256withECDSA");
        proof.initSign(key);
        byte[] signed = proof.sign();
        proof.initVerify(chain.getFirst().getPublicKey());
        if (!proof.verify(signed)) {
            throw new IllegalArgumentException(keyFile + " is not the key of the first certificate in " + certificate);
        }
        return keyStore(key, chain);
    }

    /** The CA can vouch for this domain alone, so trusting it risks nothing else. A new domain gets a new CA. */
    @TrustedPaths(TrustedPaths.Reason.OWN)
    private static KeyStore issue(String domain, Path folder)
            throws IOException, GeneralSecurityException, OperatorCreationException {
        Path caFile = folder.resolve("ca.pem");
        Path caKeyFile = folder.resolve("ca-key.pem");
        X500Name issuer =
                new X500Name("O=Slotrun local CA,OU=" + Sha256.hex(domain).substring(0, 16));
        X509Certificate stored = Files.exists(caFile) ? readCertificates(caFile).getFirst() : null;
        X509CertificateHolder known = stored == null ? null : new X509CertificateHolder(stored.getEncoded());
        if (stored == null || known == null || !known.getSubject().equals(issuer)) {
            KeyPair pair = newKeys();
            Files.deleteIfExists(caFile);
            Durable.replace(caKeyFile, pem(new JcaPKCS8Generator(pair.getPrivate(), null)));
            Durable.replace(caFile, pem(authority(issuer, domain, pair)));
        } else if (!constraints(domain)
                .equals(NameConstraints.getInstance(
                        known.getExtension(Extension.nameConstraints).getParsedValue()))) {
            // With the same key, so that clients which trust the looser certificate keep working.
            Durable.replace(
                    caFile, pem(authority(issuer, domain, new KeyPair(stored.getPublicKey(), readKey(caKeyFile)))));
        }
        X509Certificate ca = readCertificates(caFile).getFirst();
        KeyPair pair = newKeys();
        X509Certificate leaf =
                leaf(ca, readKey(caKeyFile), pair.getPublic(), Duration.ofDays(800), "*." + domain, domain);
        return keyStore(pair.getPrivate(), List.of(leaf, ca));
    }

    static X509Certificate leaf(X509Certificate ca, PrivateKey caKey, PublicKey key, Duration life, String... hosts)
            throws IOException, GeneralSecurityException, OperatorCreationException {
        GeneralName[] names = Stream.of(hosts)
                .map(host -> new GeneralName(GeneralName.dNSName, host))
                .toArray(GeneralName[]::new);
        X500Name issuer = new X509CertificateHolder(ca.getEncoded()).getSubject();
        X509v3CertificateBuilder leaf = draft(issuer, new X500Name("O=Slotrun sandboxes"), key, life)
                .addExtension(
                        Extension.authorityKeyIdentifier,
                        false,
                        new JcaX509ExtensionUtils().createAuthorityKeyIdentifier(ca.getPublicKey()))
                .addExtension(Extension.extendedKeyUsage, false, new ExtendedKeyUsage(KeyPurposeId.id_kp_serverAuth))
                .addExtension(Extension.subjectAlternativeName, false, new GeneralNames(names));
        return sign(leaf, caKey);
    }

    private static X509Certificate authority(X500Name name, String domain, KeyPair pair)
            throws IOException, GeneralSecurityException, OperatorCreationException {
        return sign(
                authority(name, pair).addExtension(Extension.nameConstraints, true, constraints(domain)),
                pair.getPrivate());
    }

    static X509v3CertificateBuilder authority(X500Name name, KeyPair pair)
            throws IOException, GeneralSecurityException {
        return draft(name, name, pair.getPublic(), Duration.ofDays(20 * 365))
                .addExtension(Extension.basicConstraints, true, new BasicConstraints(0))
                .addExtension(Extension.keyUsage, true, new KeyUsage(KeyUsage.keyCertSign))
                .addExtension(Extension.extendedKeyUsage, false, new ExtendedKeyUsage(KeyPurposeId.id_kp_serverAuth));
    }

    /** A kind of name that the constraints leave out is free, so all of IPv4 and IPv6 is excluded. */
    private static NameConstraints constraints(String domain) {
        GeneralSubtree[] permitted = {
            new GeneralSubtree(new GeneralName(GeneralName.dNSName, domain)),
            new GeneralSubtree(new GeneralName(GeneralName.rfc822Name, domain)),
            new GeneralSubtree(new GeneralName(GeneralName.uniformResourceIdentifier, domain))
        };
        GeneralSubtree[] excluded = {
            new GeneralSubtree(new GeneralName(GeneralName.iPAddress, new DEROctetString(new byte[2 * 4]))),
            new GeneralSubtree(new GeneralName(GeneralName.iPAddress, new DEROctetString(new byte[2 * 16])))
        };
        return new NameConstraints(permitted, excluded);
    }

    static KeyPair newKeys() throws GeneralSecurityException {
        KeyPairGenerator generator = KeyPairGenerator.getInstance("EC");
        generator.initialize(256);
        return generator.generateKeyPair();
    }

    private static X509v3CertificateBuilder draft(X500Name issuer, X500Name subject, PublicKey key, Duration life)
            throws IOException, GeneralSecurityException {
        Instant start = Instant.now().minus(Duration.ofDays(1));
        return new JcaX509v3CertificateBuilder(
                        issuer,
                        new BigInteger(Wire.randomHex(16), 16),
                        Date.from(start),
                        Date.from(start.plus(life)),
                        subject,
                        key)
                .addExtension(
                        Extension.subjectKeyIdentifier,
                        false,
                        new JcaX509ExtensionUtils().createSubjectKeyIdentifier(key));
    }

    static X509Certificate sign(X509v3CertificateBuilder draft, PrivateKey key)
            throws GeneralSecurityException, OperatorCreationException {
        return new JcaX509CertificateConverter()
                .getCertificate(draft.build(new JcaContentSignerBuilder("SHA256withECDSA").build(key)));
    }

    static KeyStore keyStore(PrivateKey key, List<X509Certificate> chain) throws IOException, GeneralSecurityException {
        // It never leaves memory, so it needs none of PKCS12's slow key derivation.
        KeyStore store = KeyStore.getInstance("JKS");
        store.load(null, null);
        store.setKeyEntry("edge", key, new char[0], chain.toArray(X509Certificate[]::new));
        return store;
    }

    static List<X509Certificate> readCertificates(Path file) throws IOException, GeneralSecurityException {
        List<X509Certificate> chain = new ArrayList<>();
        for (Object item : readPem(file)) {
            if (item instanceof X509CertificateHolder certificate) {
                chain.add(new JcaX509CertificateConverter().getCertificate(certificate));
            }
        }
        if (chain.isEmpty()) {
            throw new IllegalArgumentException(file + " holds no PEM certificate");
        }
        return chain;
    }

    static PrivateKey readKey(Path file) throws IOException, GeneralSecurityException {
        var algorithms = Map.of(PKCSObjectIdentifiers.rsaEncryption, "RSA", X9ObjectIdentifiers.id_ecPublicKey, "EC");
        for (Object item : readPem(file)) {
            if ((item instanceof PEMKeyPair pair ? pair.getPrivateKeyInfo() : item) instanceof PrivateKeyInfo key
                    && algorithms.containsKey(key.getPrivateKeyAlgorithm().getAlgorithm())) {
                String algorithm = algorithms.get(key.getPrivateKeyAlgorithm().getAlgorithm());
                return KeyFactory.getInstance(algorithm).generatePrivate(new PKCS8EncodedKeySpec(key.getEncoded()));
            }
        }
        throw new IllegalArgumentException(file + " holds no PEM key that is RSA or EC and has no password");
    }

    @TrustedPaths({TrustedPaths.Reason.OWN, TrustedPaths.Reason.CALLERS})
    private static List<Object> readPem(Path file) throws IOException {
        // PEM is ASCII, so whatever else an editor put there, such as a byte order mark, is no part of it.
        String text = Files.readString(file, ISO_8859_1).replaceAll("[^\\x01-\\x7f]", "");
        List<Object> items = new ArrayList<>();
        try (PEMParser parser = new PEMParser(new StringReader(text))) {
            for (Object item; (item = parser.readObject()) != null; ) {
                items.add(item);
            }
        } catch (IOException | IllegalStateException error) {
            throw new IllegalArgumentException(file + " is not a PEM file: " + error.getMessage(), error);
        }
        return items;
    }

    static byte[] pem(Object item) throws IOException {
        StringWriter text = new StringWriter();
        try (JcaPEMWriter writer = new JcaPEMWriter(text)) {
            writer.writeObject(item);
        }
        return text.toString().getBytes(UTF_8);
    }
}
