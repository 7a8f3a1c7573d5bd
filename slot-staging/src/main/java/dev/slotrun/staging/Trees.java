package dev.slotrun.staging;

import dev.slotrun.base.Reopener;
import dev.slotrun.base.UntrustedTree;
import java.io.IOException;
import java.nio.file.Path;

/** The former place of {@link UntrustedTree#remove}. */
public final class Trees {
    private Trees() {}

    public static void remove(Path root, Reopener reopener) throws IOException {
        UntrustedTree.remove(root, reopener);
    }
}
