package dev.slotrun.relay.internal.schema;

import com.networknt.schema.SchemaException;

/** Ends a check with no verdict. The library passes this type on, where it would log any other. */
final class Unchecked extends SchemaException {
    private static final long serialVersionUID = 1L;

    Unchecked(String reason) {
        super(reason);
    }
}
