export type { Access, Pointee } from "./report";
