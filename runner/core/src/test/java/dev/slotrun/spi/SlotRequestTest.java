package dev.slotrun.spi;

import static org.assertj.core.api.Assertions.assertThat;

import dev.slotrun.Json;
import dev.slotrun.Limits;
import dev.slotrun.base.JsonText;
import dev.slotrun.egress.Network;
import dev.slotrun.spi.Grant.Access;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;

class SlotRequestTest {
    @Test
    void keepsItsWireShape() throws IOException {
        SlotRequest request = new SlotRequest(
                50002,
                "slot01",
                "ann",
                List.of(new SlotRequest.Call(Path.of("/usr/bin/python3"), List.of("python3", "main.py"))),
                null,
                Path.of("/docs/w"),
                Map.of("STEP_OUTPUT_DIR", "/docs/w"),
                true,
                Network.NONE,
                List.of(
                        new Grant(Path.of("/docs/w"), Access.WRITE, false),
                        new Grant(Path.of("/docs/w/key"), Access.HIDE, false)),
                Map.of(Path.of("/docs/alias"), Path.of("w")),
                List.of(new SlotRequest.Block(Path.of("/docs/w/key"), false, false)),
                null,
                false,
                null);

        try (InputStream golden = getClass().getResourceAsStream("/slot-request-v1.json")) {
            assertThat(Json.parse(JsonText.write(request.toMessage(new Limits(2048, 512, 1.5, 1024, 10240), "5f2b"))))
                    .isEqualTo(Json.parse(golden.readAllBytes()));
        }
    }
}
