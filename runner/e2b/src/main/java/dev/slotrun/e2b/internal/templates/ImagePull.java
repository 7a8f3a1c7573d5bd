package dev.slotrun.e2b.internal.templates;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.JsonNode;
import dev.slotrun.e2b.internal.fleet.Doorway;
import dev.slotrun.e2b.internal.fleet.Machines;
import dev.slotrun.e2b.internal.fleet.Sandbox;
import dev.slotrun.e2b.internal.fleet.Setup;
import dev.slotrun.e2b.internal.wire.Link;
import dev.slotrun.e2b.internal.wire.Refusals;
import dev.slotrun.e2b.internal.wire.Wire;
import dev.slotrun.egress.AddressBlock;
import dev.slotrun.egress.Egress;
import dev.slotrun.egress.Zone;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.net.InetAddress;
import java.net.Socket;
import java.util.Base64;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;

/** Turns an OCI image into a layer. skopeo and umoci run in a sandbox, so its network rules and its limits hold for them. */
record ImagePull(Workbench bench, BuildLog log, Machines machines, Egress egress) {
    private static final String LOGINS = "/run/logins.json";
    private static final String VARIABLES = "/run/variables.json";

    Layer pull(ImageName image) throws IOException {
        Optional<Integer> local = image.loopbackPort();
        local.ifPresent(this::requireOpened);
        String tools = Machines.TEMPLATE_PREFIX + Origins.IMAGE_TOOLS;
        var _ = machines.layersOf(tools, line -> log.output("slotrun", line));
        Layer unpacked = bench.use(tools, sandbox -> {
            String login = Base64.getEncoder().encodeToString(image.login().getBytes(UTF_8));
            Object logins = login.isEmpty() ? Map.of() : Map.of(image.registry(), Map.of("auth", login));
            Workbench.write(sandbox, LOGINS, new ByteArrayInputStream(Wire.bytes(Map.of("auths", logins))));
            // It ends with the sandbox.
            local.ifPresent(port -> Doorway.open(sandbox, port, (client, _, tie) -> {
                try (Socket registry = new Socket(InetAddress.ofLiteral("127.0.0.1"), port)) {
                    tie.accept(registry);
                    client.joinTo(registry);
                }
            }));
            // As for Docker, a registry on loopback needs no certificate.
            bench.script(sandbox, "pull", image.reference(), LOGINS, "" + local.isEmpty(), VARIABLES);
            return bench.keep(sandbox, Setup.NONE.withVariables(variables(sandbox)), true);
        });
        return bench.change(unpacked, sandbox -> {
            bench.script(sandbox, "furnish");
            bench.script(sandbox, "user", "user");
            return unpacked.setup();
        });
    }

    private void requireOpened(int port) {
        AddressBlock loopback = AddressBlock.parse("127.0.0.1");
        if (egress.openToAll().stream()
                .filter(rule -> rule.opens() == Zone.LOCAL && (rule.port() == 0 || rule.port() == port))
                .noneMatch(rule -> rule.block() == null
                        ? rule.name().equals("localhost")
                        : rule.block().contains(loopback))) {
            throw Refusals.invalid(
                    "the host's loopback is closed to builds; its operator opens this registry with --allow-host 127.0.0.1:"
                            + port);
        }
    }

    private static Map<String, String> variables(Sandbox sandbox) {
        Map<String, String> variables = new TreeMap<>();
        try (Link link = sandbox.open("read", "root", Map.of("path", VARIABLES), 0)) {
            if (link.receiveJson().path("size").asLong() > Link.CHUNK) {
                throw Refusals.invalid("the image's variables take over 256 KiB; use another image");
            }
            for (JsonNode pair :
                    link.send(Map.of("offset", 0, "length", Link.CHUNK)).receiveJson()) {
                String[] parts = pair.asText().split("=", 2);
                if (parts.length == 2 && !parts[0].isEmpty()) {
                    variables.put(parts[0], parts[1]);
                }
            }
        }
        return variables;
    }
}
