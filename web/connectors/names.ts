export const quoted = (name: string) => `"${name.replaceAll('"', '""')}"`;

export const qualified = (table: readonly string[]) => table.map(quoted).join('.');
