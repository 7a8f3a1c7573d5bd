package dev.slotrun.e2b.internal.edge;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.slotrun.base.Durable;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.e2b.internal.proxy.NameProxy;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.KeyPair;
import java.security.PrivateKey;
import java.security.cert.X509Certificate;
import java.time.Duration;
import java.util.List;
import javax.net.ssl.KeyManagerFactory;
import javax.net.ssl.SSLContext;
import javax.net.ssl.TrustManager;
import org.bouncycastle.asn1.x500.X500Name;
import org.bouncycastle.openssl.jcajce.JcaPKCS8Generator;
import org.bouncycastle.operator.OperatorCreationException;
import org.jspecify.annotations.Nullable;

/** The CA that vouches, inside sandboxes, for the hosts of their header rules. It is made at its first use. */
@TrustedPaths(TrustedPaths.Reason.OWN)
public final class ProxyAuthority implements NameProxy.Authority {
    private static final X500Name NAME = new X500Name("O=Slotrun header rules");

    private final Path certificateFile;
    private final Path keyFile;
    private @Nullable Signer signer;

    /** All leaves have the same key, since they differ only in what they vouch for. */
    private record Signer(X509Certificate ca, PrivateKey key, KeyPair leaves) {}

    public ProxyAuthority(Path folder) {
        this.certificateFile = folder.resolve("proxy-ca.pem");
        this.keyFile = folder.resolve("proxy-ca-key.pem");
    }

    @Override
    public String certificate() throws IOException {
        return new String(Certificates.pem(signer().ca()), UTF_8);
    }

    @Override
    public SSLContext serverFor(String name) throws IOException {
        Signer own = signer();
        try {
            X509Certificate leaf =
                    Certificates.leaf(own.ca(), own.key(), own.leaves().getPublic(), Duration.ofDays(30), name);
            KeyManagerFactory keys = KeyManagerFactory.getInstance(KeyManagerFactory.getDefaultAlgorithm());
            keys.init(Certificates.keyStore(own.leaves().getPrivate(), List.of(leaf)), new char[0]);
            SSLContext context = SSLContext.getInstance("TLS");
            context.init(keys.getKeyManagers(), new TrustManager[0], null);
            return context;
        } catch (GeneralSecurityException | OperatorCreationException error) {
            throw new IOException(error);
        }
    }

    private synchronized Signer signer() throws IOException {
        try {
            if (signer == null) {
                if (!Files.exists(certificateFile)) {
                    KeyPair pair = Certificates.newKeys();
                    Durable.replace(keyFile, Certificates.pem(new JcaPKCS8Generator(pair.getPrivate(), null)));
                    Durable.replace(
                            certificateFile,
                            Certificates.pem(Certificates.sign(Certificates.authority(NAME, pair), pair.getPrivate())));
                }
                signer = new Signer(
                        Certificates.readCertificates(certificateFile).getFirst(),
                        Certificates.readKey(keyFile),
                        Certificates.newKeys());
            }
            return signer;
        } catch (GeneralSecurityException | OperatorCreationException error) {
            throw new IOException(error);
        }
    }
}
