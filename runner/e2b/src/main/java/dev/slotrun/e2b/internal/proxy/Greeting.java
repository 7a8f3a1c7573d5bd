package dev.slotrun.e2b.internal.proxy;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.security.NoSuchAlgorithmException;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicReference;
import javax.net.ssl.SNIMatcher;
import javax.net.ssl.SNIServerName;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLEngine;
import javax.net.ssl.SSLEngineResult;
import javax.net.ssl.SSLException;
import javax.net.ssl.SSLParameters;
import javax.net.ssl.StandardConstants;

/** The first bytes of a connection, and the host that they name: in lower case, or empty if there is none. */
@SuppressWarnings("ArrayRecordComponent") // It is never compared.
record Greeting(byte[] bytes, String name) {
    private static final int MAX_HELLO_BYTES = 32 << 10;
    private static final int HANDSHAKE = 22;
    private static final int RECORD_HEADER_BYTES = 5;

    Greeting {
        name = name.toLowerCase(Locale.ROOT).replaceFirst("\\.$", "");
        // An address is judged as the one that was dialled.
        name = name.matches("[a-z0-9_.-]{1,253}") && !name.matches("[0-9.]*") ? name : "";
    }

    static Greeting ofHttp(InputStream in) throws IOException {
        RequestHead head = RequestHead.read(in);
        return new Greeting(head.bytes(), head.host());
    }

    /** The JDK's own TLS reads the hello, and is stopped once it has seen the name. */
    static Greeting ofTls(InputStream in) throws IOException {
        AtomicReference<String> name = new AtomicReference<>("");
        SSLEngine engine = engineThatTells(name);
        ByteArrayOutputStream seen = new ByteArrayOutputStream();
        try {
            do {
                ByteBuffer record = ByteBuffer.wrap(readRecord(in, seen));
                if (engine.unwrap(
                                        record,
                                        ByteBuffer.allocate(engine.getSession().getApplicationBufferSize()))
                                .bytesConsumed()
                        == 0) {
                    break;
                }
                for (Runnable task; (task = engine.getDelegatedTask()) != null; ) {
                    task.run();
                }
            } while (engine.getHandshakeStatus() == SSLEngineResult.HandshakeStatus.NEED_UNWRAP
                    && seen.size() < MAX_HELLO_BYTES);
        } catch (SSLException _) {
            // It is no TLS, or none that names a host.
        }
        return new Greeting(seen.toByteArray(), Objects.requireNonNull(name.get()));
    }

    private static byte[] readRecord(InputStream in, ByteArrayOutputStream seen) throws IOException {
        int start = seen.size();
        byte[] header = in.readNBytes(RECORD_HEADER_BYTES);
        seen.writeBytes(header);
        if (header.length < RECORD_HEADER_BYTES || header[0] != HANDSHAKE) {
            throw new SSLException("not a handshake");
        }
        seen.writeBytes(in.readNBytes(ByteBuffer.wrap(header).getChar(3)));
        return Arrays.copyOfRange(seen.toByteArray(), start, seen.size());
    }

    private static SSLEngine engineThatTells(AtomicReference<String> name) throws IOException {
        try {
            SSLEngine engine = SSLContext.getDefault().createSSLEngine();
            engine.setUseClientMode(false);
            SSLParameters parameters = engine.getSSLParameters();
            parameters.setSNIMatchers(List.of(new SNIMatcher(StandardConstants.SNI_HOST_NAME) {
                @Override
                public boolean matches(SNIServerName given) {
                    name.set(new String(given.getEncoded(), ISO_8859_1));
                    return false;
                }
            }));
            engine.setSSLParameters(parameters);
            return engine;
        } catch (NoSuchAlgorithmException error) {
            throw new IOException(error);
        }
    }
}
