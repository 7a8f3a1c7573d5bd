package dev.slotrun.http.internal.proxy;

import dev.slotrun.http.HttpError;
import dev.slotrun.http.Upstream;
import dev.slotrun.http.internal.flow.Departure;
import java.io.EOFException;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.CompletionException;
import org.eclipse.jetty.client.HttpClient;
import org.eclipse.jetty.http.HttpException;
import org.eclipse.jetty.http.HttpFields;
import org.eclipse.jetty.http.HttpHeader;
import org.eclipse.jetty.http.HttpVersion;
import org.eclipse.jetty.server.Connector;
import org.eclipse.jetty.server.HttpStream;
import org.eclipse.jetty.server.Request;
import org.eclipse.jetty.server.Response;
import org.eclipse.jetty.util.Callback;
import org.jspecify.annotations.Nullable;

/** One request on its way through the {@link Proxy}, with the headers that its upstream is to see. */
public final class Passage extends Request.Wrapper {
    private final Response response;
    private final Upstream upstream;
    private final String user;
    private final HttpFields.Mutable headers;
    private final HandedOver transport;
    private final Departure departure;
    private final Connector connector = getConnectionMetaData().getConnector();
    private final Proxy proxy = connector.getServer().getBean(Proxy.class);
    private org.eclipse.jetty.client.@Nullable Request sent;
    private boolean tunnelled;

    public Passage(Request request, Response response, Upstream upstream, String user) {
        super(request);
        this.response = response;
        this.upstream = upstream;
        this.user = user;
        this.headers = HttpFields.build(request.getHeaders());
        this.transport = new HandedOver(upstream.channel());
        this.departure = new Departure(request, response, true, upstream::close);
    }

    /** Returns once the reply is out, or a tunnel is ready to take the connection over. */
    public void run(String name, String host, Set<String> withheld) {
        try {
            prepare(host, withheld);
            Callback.Completable done = new Callback.Completable();
            proxy.handle(this, response, done);
            done.join();
        } catch (CompletionException failed) {
            if (!response.isCommitted()) {
                response.reset();
            }
            throw new HttpError(502, name + " " + describe(failed));
        } finally {
            stopWatching();
            if (!tunnelled) {
                upstream.close();
            }
            if (sent != null) {
                HttpClient client = proxy.getHttpClient();
                client.removeDestination(client.resolveDestination(sent));
            }
        }
    }

    private void prepare(String host, Set<String> withheld) {
        String asked = Objects.toString(getHttpURI().getAuthority(), "");
        withheld.forEach(headers::remove);
        headers.put(HttpHeader.HOST, host.isEmpty() ? asked : host)
                .put(HttpHeader.X_FORWARDED_HOST, asked)
                .put(HttpHeader.X_FORWARDED_PROTO, isSecure() ? "https" : "http");
        // The proxy drops the headers that this one names, which could be those three.
        headers.remove(HttpHeader.CONNECTION);
        // The proxy would keep the body back until the listener asks for it, which many never do.
        headers.remove(HttpHeader.EXPECT);
        if (isHttp2() && !Set.of("GET", "HEAD").contains(getMethod())) {
            // The proxy knows a body of unknown length by this alone.
            headers.put(HttpHeader.TRANSFER_ENCODING, "chunked");
            // Its pauses get the limit that the connection's idle timeout sets them in HTTP/1.
            addHttpStreamWrapper(stream -> {
                stream.setIdleTimeout(connector.getIdleTimeout());
                return stream;
            });
        }
    }

    private static String describe(Throwable failure) {
        for (Throwable cause = failure; cause != null; cause = cause.getCause()) {
            if (cause instanceof HttpException malformed) {
                return "did not answer in HTTP/1: " + malformed.getReason();
            }
        }
        return "closed the connection before its reply was complete";
    }

    @Override
    public HttpFields getHeaders() {
        return headers;
    }

    /** The protocol that the client wants to switch to. */
    @Nullable
    String upgrade() {
        String wanted = headers.get(HttpHeader.UPGRADE);
        return isHttp2() || "h2c".equals(wanted) ? null : wanted;
    }

    org.eclipse.jetty.client.Request carry(org.eclipse.jetty.client.Request outgoing) {
        sent = outgoing.transport(transport);
        if (upgrade() == null) {
            outgoing.onRequestSuccess(_ -> departure.start());
        }
        upstream.beforeClose(() -> {
            cut();
            transport.close();
        });
        return outgoing;
    }

    /** Ends whatever is left of the request and its reply. */
    void cut() {
        var _ = Objects.requireNonNull(sent).abort(new EOFException());
    }

    void stopWatching() {
        departure.stop();
    }

    /** Jetty's proxy knows no upgrades. */
    void becomeTunnel(HttpFields replyHeaders, Callback done) {
        if (upgrade() == null) {
            done.failed(new HttpException.RuntimeException(502, "it switched protocols unasked"));
            return;
        }
        response.getHeaders().clear().add(replyHeaders);
        setAttribute(
                HttpStream.UPGRADE_CONNECTION_ATTRIBUTE, TunnelEnd.between(this, transport.endPoint(), upstream, user));
        tunnelled = true;
        done.succeeded();
    }

    private boolean isHttp2() {
        return getConnectionMetaData().getHttpVersion() == HttpVersion.HTTP_2;
    }
}
