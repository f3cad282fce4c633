import { accounts } from "./accounts";
import { chat } from "./chat";
import { models } from "./models";
import { personal } from "./personal";

export const spanish = { ...chat, ...accounts, ...models, ...personal };
