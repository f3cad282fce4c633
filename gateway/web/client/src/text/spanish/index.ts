import { accounts } from "./accounts";
import { chat } from "./chat";
import { models } from "./models";
import { personal } from "./personal";
import { results } from "./results";
import { team } from "./team";

export const spanish = { ...chat, ...accounts, ...models, ...personal, ...results, ...team };
