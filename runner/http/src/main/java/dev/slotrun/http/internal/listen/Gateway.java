package dev.slotrun.http.internal.listen;

import dev.slotrun.http.internal.proxy.Proxy;
import java.security.KeyStore;
import org.eclipse.jetty.alpn.server.ALPNServerConnectionFactory;
import org.eclipse.jetty.http.UriCompliance;
import org.eclipse.jetty.http2.server.AbstractHTTP2ServerConnectionFactory;
import org.eclipse.jetty.http2.server.HTTP2CServerConnectionFactory;
import org.eclipse.jetty.http2.server.HTTP2ServerConnectionFactory;
import org.eclipse.jetty.server.ConnectionFactory;
import org.eclipse.jetty.server.DetectorConnectionFactory;
import org.eclipse.jetty.server.HttpConfiguration;
import org.eclipse.jetty.server.HttpConnectionFactory;
import org.eclipse.jetty.server.SecureRequestCustomizer;
import org.eclipse.jetty.server.Server;
import org.eclipse.jetty.server.SslConnectionFactory;
import org.eclipse.jetty.util.ssl.SslContextFactory;

/** What only a gateway has. A service without one loads none of these classes. */
public final class Gateway {
    private Gateway() {}

    /** They tell TLS from plain HTTP by the first bytes, so one port and one domain serve both. */
    public static ConnectionFactory[] protocols(HttpConfiguration http, KeyStore identity) {
        http.setSendDateHeader(false);
        http.setRequestHeaderSize(Proxy.MAX_HEADER_BYTES / 2);
        http.setMaxResponseHeaderSize(Proxy.MAX_HEADER_BYTES);
        // What a path means is for the listener behind to say. None is ever looked up on the host.
        http.setUriCompliance(UriCompliance.UNSAFE);
        http.addCustomizer(new SecureRequestCustomizer(false));
        SslContextFactory.Server tls = new SslContextFactory.Server();
        tls.setKeyStore(identity);
        tls.setKeyStorePassword("");
        ALPNServerConnectionFactory alpn = new ALPNServerConnectionFactory("h2", "http/1.1");
        alpn.setDefaultProtocol("http/1.1");
        HttpConnectionFactory http1 = new WholeChunks(http);
        http1.setInputBufferSize(1 << 16);
        return new ConnectionFactory[] {
            new DetectorConnectionFactory(new SslConnectionFactory(tls, alpn.getProtocol())),
            http1,
            forStreams(new HTTP2CServerConnectionFactory(http)),
            alpn,
            forStreams(new HTTP2ServerConnectionFactory(http))
        };
    }

    public static void addProxy(Server jetty) {
        jetty.addBean(new Proxy(jetty));
    }

    private static AbstractHTTP2ServerConnectionFactory forStreams(AbstractHTTP2ServerConnectionFactory http2) {
        http2.setStreamIdleTimeout(-1);
        // Browsers then open WebSockets over HTTP/1.1, which is what listeners speak.
        http2.setConnectProtocolEnabled(false);
        return http2;
    }
}
