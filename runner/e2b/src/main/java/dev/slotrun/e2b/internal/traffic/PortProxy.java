package dev.slotrun.e2b.internal.traffic;

import dev.slotrun.base.Tab;
import dev.slotrun.e2b.internal.fleet.Sandbox;
import dev.slotrun.e2b.internal.fleet.SandboxRecord;
import dev.slotrun.e2b.internal.wire.Link;
import dev.slotrun.e2b.internal.wire.Refusals;
import dev.slotrun.e2b.internal.wire.Wire;
import dev.slotrun.http.Exchange;
import java.util.Map;
import java.util.Set;

/** Any other port of a sandbox, which a listener of its own answers. */
public final class PortProxy {
    private static final String TRAFFIC_TOKEN = "E2B-Traffic-Access-Token";
    private static final Set<String> OUR_HEADERS = Set.of(TRAFFIC_TOKEN, "E2b-Sandbox-Id", "E2b-Sandbox-Port");
    private static final int BUFFERS_BYTES = 128 << 10;

    private PortProxy() {}

    public static void serve(Exchange exchange, Sandbox sandbox, int port) {
        SandboxRecord.Access access = sandbox.record().spec().access();
        if (!access.publicTraffic() && !hasTrafficToken(exchange, sandbox)) {
            throw Refusals.of("permission_denied", "this sandbox's ports need its " + TRAFFIC_TOKEN + " header");
        }
        Tab.add(BUFFERS_BYTES);
        Link link = sandbox.open("dial", "", Map.of("port", port), 0);
        try {
            link.receive();
        } catch (RuntimeException refusal) {
            link.close();
            throw refusal;
        }
        String host = access.hostMask().replace("${PORT}", Integer.toString(port));
        exchange.forward(link, "the sandbox's listener", host, OUR_HEADERS);
    }

    static boolean hasTrafficToken(Exchange exchange, Sandbox sandbox) {
        return Wire.sameSecret(sandbox.record().spec().access().trafficToken(), exchange.header(TRAFFIC_TOKEN, ""));
    }
}
